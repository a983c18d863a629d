#include "daemon/user/devices/platform.h"

#include "proto/support/failure.h"

static void usable_destroy(void *data)
{
	struct usable_backend *usable = data;

	backend_setup_finish(&usable->setup);
	g_free(usable);
}

void platform_init(struct platform *platform)
{
	platform->usable = g_ptr_array_new_with_free_func(usable_destroy);
	platform->absent = g_ptr_array_new_with_free_func(g_free);
	platform->listings = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

void platform_finish(struct platform *platform)
{
	g_ptr_array_unref(platform->usable);
	g_ptr_array_unref(platform->absent);
	g_ptr_array_unref(platform->listings);
}

static bool probe_backend(struct platform *platform, const struct backend *backend, GError **error)
{
	struct usable_backend *usable = g_new0(struct usable_backend, 1);
	g_autoptr(GError) why = NULL;

	usable->backend = backend;
	backend_setup_init(&usable->setup);

	enum backend_state state = backend->probe(&usable->setup, &why);
	if (state == BACKEND_USABLE) {
		g_ptr_array_add(platform->usable, usable);
		return true;
	}
	usable_destroy(usable);
	if (state == BACKEND_BROKEN)
		return fail(error, "The %s back end cannot be used: %s.", backend->name,
			    why->message);
	g_ptr_array_add(platform->absent, g_strdup_printf("%s: %s", backend->name, why->message));
	return true;
}

bool platform_probe(struct platform *platform, GError **error)
{
	for (const struct backend *const *backend = backends; *backend; backend++)
		if (!platform_find(platform, (*backend)->runtime) &&
		    !probe_backend(platform, *backend, error))
			return false;
	if (platform->usable->len)
		return true;

	g_autoptr(GString) reasons = g_string_new(NULL);
	for (guint i = 0; i < platform->absent->len; i++)
		g_string_append_printf(reasons, "%s%s", i ? "; " : "",
				       (char *)platform->absent->pdata[i]);
	return fail(error, "Nothing on this machine can be profiled (%s).",
		    reasons->len ? reasons->str : "acu was built with no back end");
}

struct usable_backend *platform_find(const struct platform *platform, const char *runtime)
{
	for (guint i = 0; i < platform->usable->len; i++) {
		struct usable_backend *usable = platform->usable->pdata[i];

		if (g_str_equal(usable->backend->runtime, runtime))
			return usable;
	}
	return NULL;
}

static struct device_place place_among(const GPtrArray *devices, const Acu__DeviceReport *device)
{
	for (guint i = 0; i < devices->len; i++) {
		const struct listed_device *listed = devices->pdata[i];

		if (g_str_equal(listed->uuid, device->uuid))
			return (struct device_place){ i, listed->link_count };
	}
	return (struct device_place){ device->ordinal, -1 };
}

/* The devices of back ends that cannot be used count too, as they do for monitoring. */
struct device_place platform_place_device(struct platform *platform,
					  const Acu__DeviceReport *device)
{
	const struct usable_backend *usable = platform_find(platform, device->runtime);
	struct device_place place = { device->ordinal, -1 };
	unsigned earlier = 0;

	for (guint i = 0; backends[i]; i++) {
		if (i == platform->listings->len)
			g_ptr_array_add(platform->listings, backend_list_devices(backends[i]));

		const GPtrArray *listing = platform->listings->pdata[i];
		if (usable && usable->backend == backends[i]) {
			place = place_among(listing, device);
			break;
		}
		earlier += listing->len;
	}
	place.index += earlier;
	return place;
}
