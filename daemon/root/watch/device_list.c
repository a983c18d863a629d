#include "daemon/root/watch/device_list.h"

#include <sys/stat.h>

#include "daemon/backends/backend.h"

void device_list_init(struct device_list *device_list)
{
	*device_list = (struct device_list){ .owners = owners_create() };
}

static void close_devices(struct device_list *device_list)
{
	g_clear_pointer(&device_list->occupancies, g_ptr_array_unref);
	g_clear_pointer(&device_list->devices, g_ptr_array_unref);
}

void device_list_finish(struct device_list *device_list)
{
	close_devices(device_list);
	owners_destroy(device_list->owners);
	g_clear_pointer(&device_list->probes, probes_destroy);
	g_clear_error(&device_list->why_no_probes);
}

void device_list_start_probes(struct device_list *device_list)
{
	if (device_list->probes || device_list->why_no_probes)
		return;
	device_list->probes = probes_create(&device_list->why_no_probes);
	if (device_list->probes)
		owners_use_probes(device_list->owners, device_list->probes);
}

const GPtrArray *device_list_occupancies(struct device_list *device_list)
{
	if (device_list->occupancies)
		return device_list->occupancies;
	device_list->devices = backend_open_devices(NULL);
	device_list->occupancies =
		g_ptr_array_new_with_free_func((GDestroyNotify)occupancy_destroy);
	for (guint i = 0; i < device_list->devices->len; i++)
		g_ptr_array_add(
			device_list->occupancies,
			occupancy_create(device_list->devices->pdata[i], device_list->owners));
	return device_list->occupancies;
}

struct occupancy *device_list_find(struct device_list *device_list, const char *uuid)
{
	const GPtrArray *occupancies = device_list_occupancies(device_list);

	for (guint i = 0; i < occupancies->len; i++) {
		struct occupancy *occupancy = occupancies->pdata[i];

		if (g_str_equal(occupancy->device->uuid, uuid))
			return occupancy;
	}
	return NULL;
}

void device_list_rest(struct device_list *device_list)
{
	for (guint i = 0; device_list->occupancies && i < device_list->occupancies->len; i++)
		if (((struct occupancy *)device_list->occupancies->pdata[i])->follower_count)
			return;
	close_devices(device_list);
}

void device_list_follow(struct device_list *device_list, struct occupancy *occupancy)
{
	const char *path = occupancy->device->node;
	struct stat node;

	if (occupancy->follower_count++ || !path || stat(path, &node) || !S_ISCHR(node.st_mode))
		return;
	device_list_start_probes(device_list);
	if (device_list->probes && probes_follow(device_list->probes, node.st_rdev))
		occupancy->followed = node.st_rdev;
}

void device_list_stop_following(struct device_list *device_list, struct occupancy *occupancy)
{
	if (--occupancy->follower_count || !occupancy->followed)
		return;
	probes_stop_following(device_list->probes, occupancy->followed);
	device_list_collect_openers(device_list);
	occupancy->followed = 0;
	g_hash_table_remove_all(occupancy->last_openings);
}

static void take_opening(void *owner, const struct opening *opening)
{
	const struct device_list *device_list = owner;
	struct known_process opener = { opening->pid, opening->uid,
					.session = opening->mark ? *opening->mark : SESSION_NONE };

	/* The same uid in another container need not be the same person. */
	if (!opener.pid && opener.uid)
		opener.uid = UID_UNKNOWN;
	g_strlcpy(opener.facts.name, opening->name, sizeof(opener.facts.name));
	for (guint i = 0; i < device_list->occupancies->len; i++) {
		struct occupancy *occupancy = device_list->occupancies->pdata[i];

		if (occupancy->followed == opening->device)
			occupancy_add_opener(occupancy, &opener);
	}
}

bool device_list_collect_openers(struct device_list *device_list)
{
	bool follows_any = false;

	if (!device_list->probes || !device_list->occupancies)
		return false;

	bool is_complete = probes_take_openings(device_list->probes, take_opening, device_list);
	for (guint i = 0; i < device_list->occupancies->len; i++) {
		struct occupancy *occupancy = device_list->occupancies->pdata[i];

		follows_any |= occupancy->followed != 0;
		if (occupancy->followed && !is_complete)
			occupancy_add_unknown_opener(occupancy);
	}
	return follows_any;
}
