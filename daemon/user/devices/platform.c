#include "daemon/user/devices/platform.h"

#include "proto/protocol.h"
#include "proto/support/failure.h"

void platform_init(struct platform *platform)
{
	platform->incomplete = NULL;
	platform->usable = g_ptr_array_new_with_free_func(g_free);
	platform->absent = g_ptr_array_new_with_free_func(g_free);
	platform->listings = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

void platform_finish(struct platform *platform)
{
	g_ptr_array_unref(platform->usable);
	g_ptr_array_unref(platform->absent);
	g_ptr_array_unref(platform->listings);
}

bool platform_probe(struct platform *platform, GError **error)
{
	for (const struct backend *const *backend = backends; *backend; backend++) {
		g_autoptr(GError) why = NULL;
		struct backend_setup setup;

		if (platform_find(platform, (*backend)->runtime))
			continue;

		enum backend_state state = backend_probe(*backend, &setup, &why);
		if (state == BACKEND_INCOMPLETE) {
			platform->incomplete = *backend;
			platform->why_incomplete = g_intern_string(why->message);
		}
		if (state == BACKEND_BROKEN)
			return fail(error, "The %s back end cannot be used: %s.", (*backend)->name,
				    why->message);
		if (why)
			g_ptr_array_add(platform->absent,
					g_strdup_printf("%s: %s", (*backend)->name, why->message));
		else
			g_ptr_array_add(platform->usable, g_memdup2(&setup, sizeof(setup)));
	}
	if (platform->usable->len)
		return true;

	g_autoptr(GString) reasons = g_string_new(NULL);
	for (guint i = 0; i < platform->absent->len; i++)
		g_string_append_printf(reasons, "%s%s", i ? "; " : "",
				       (char *)platform->absent->pdata[i]);
	return fail(error, NOTHING_TO_PROFILE " (%s).",
		    reasons->len ? reasons->str : "acu was built with no back end");
}

struct backend_setup *platform_find(const struct platform *platform, const char *runtime)
{
	for (guint i = 0; i < platform->usable->len; i++) {
		struct backend_setup *usable = platform->usable->pdata[i];

		if (g_str_equal(usable->backend->runtime, runtime))
			return usable;
	}
	return NULL;
}

static void add_injection(GPtrArray *variables, const struct backend *backend, char *agent)
{
	Acu__Variable variable = ACU__VARIABLE__INIT;

	variable.value = agent;
	variable.is_list = backend->injects_by_list;
	for (size_t i = 0; (variable.name = (char *)backend->injection_variables[i]); i++)
		g_ptr_array_add(variables, g_memdup2(&variable, sizeof(variable)));
}

GPtrArray *platform_injection(const struct platform *platform, char *agent)
{
	GPtrArray *variables = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < platform->usable->len; i++)
		add_injection(variables,
			      ((struct backend_setup *)platform->usable->pdata[i])->backend, agent);
	if (platform->incomplete)
		add_injection(variables, platform->incomplete, agent);
	return variables;
}

static bool has_uuid(const Acu__MachineDevice *listed, const char *uuid)
{
	for (size_t i = 0; i < listed->n_instances; i++)
		if (g_str_equal(listed->instances[i], uuid))
			return true;
	return g_str_equal(listed->uuid, uuid);
}

static struct device_place place_among(const GPtrArray *devices, const Acu__DeviceReport *device)
{
	for (guint i = 0; i < devices->len; i++) {
		const Acu__MachineDevice *listed = devices->pdata[i];

		if (has_uuid(listed, device->uuid))
			return (struct device_place){
				i,
				listed->link_count,
				{ listed->peer_count, listed->link_megabytes_per_second,
				  listed->pcie_generation, listed->pcie_lanes }
			};
	}
	return (struct device_place){ device->ordinal, .link_count = -1 };
}

/* Back ends are asked for in their order. */
static const GPtrArray *listing_of(struct platform *platform, guint backend)
{
	if (backend == platform->listings->len)
		g_ptr_array_add(platform->listings, backend_list_devices(backends[backend]));
	return platform->listings->pdata[backend];
}

bool platform_count_listed(struct platform *platform, uint32_t *count)
{
	for (guint i = 0; backends[i]; i++) {
		const struct backend_setup *usable = platform_find(platform, backends[i]->runtime);
		guint listed = listing_of(platform, i)->len;

		if (!listed && backends[i]->add_devices && usable && usable->backend == backends[i])
			return false;
		*count += listed;
	}
	return true;
}

/* The devices of back ends that cannot be used count too, as they do for monitoring. */
struct device_place platform_place_device(struct platform *platform,
					  const Acu__DeviceReport *device)
{
	const struct backend_setup *usable = platform_find(platform, device->runtime);
	struct device_place place = { device->ordinal, .link_count = -1 };
	unsigned earlier = 0;

	for (guint i = 0; backends[i]; i++) {
		const GPtrArray *listing = listing_of(platform, i);

		if (usable && usable->backend == backends[i]) {
			place = place_among(listing, device);
			break;
		}
		earlier += listing->len;
	}
	place.index += earlier;
	return place;
}
