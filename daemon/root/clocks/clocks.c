#include "daemon/root/clocks/clocks.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/root/clocks/journal.h"
#include "daemon/root/clocks/keeper.h"
#include "proto/message.h"
#include "proto/support/failure.h"

/* This daemon's lock on the clocks of one device. */
struct hold {
	const char *folder;
	struct managed_device *device;
	int entry_fd;
	/* A set of struct caller. */
	GHashTable *holders;
};

struct clocks {
	struct watch *watch;
	const struct clock_policy *policy;
	/* Of struct managed_device. Open while there is a hold, so that releasing needs nothing. */
	GPtrArray *devices;
	/* Of struct hold, by UUID. */
	GHashTable *holds;
	GPid keeper;
};

/* An embedded daemon has no log, and its user must hear of this too. */
static void settle(const char *folder, struct managed_device *device)
{
	g_autoptr(GError) why = NULL;

	if (!journal_settle(folder, device, &why))
		fprintf(stderr, "acud: the clocks of device %u may still be locked: %s\n",
			device->index, why->message);
}

void clocks_recover(const char *state_folder)
{
	if (!journal_has_entries(state_folder))
		return;

	g_autoptr(GPtrArray) devices = backend_open_devices();
	for (guint i = 0; i < devices->len; i++)
		settle(state_folder, devices->pdata[i]);
}

static void hold_destroy(void *data)
{
	struct hold *hold = data;

	/* A child between fork and exec has the descriptor too. */
	flock(hold->entry_fd, LOCK_UN);
	close(hold->entry_fd);
	settle(hold->folder, hold->device);
	g_hash_table_unref(hold->holders);
	g_free(hold);
}

struct clocks *clocks_create(struct watch *watch, const struct clock_policy *policy)
{
	struct clocks *clocks = g_new(struct clocks, 1);

	if (policy->is_allowed)
		clocks_recover(policy->state_folder);
	*clocks = (struct clocks){ watch, policy,
				   .holds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
								  hold_destroy) };
	return clocks;
}

static const GPtrArray *open_devices(struct clocks *clocks)
{
	if (!clocks->devices)
		clocks->devices = backend_open_devices();
	return clocks->devices;
}

static void close_devices_if_idle(struct clocks *clocks)
{
	if (!g_hash_table_size(clocks->holds))
		g_clear_pointer(&clocks->devices, g_ptr_array_unref);
}

void clocks_destroy(struct clocks *clocks)
{
	g_hash_table_remove_all(clocks->holds);
	close_devices_if_idle(clocks);
	keeper_stop(clocks->keeper);
	g_hash_table_unref(clocks->holds);
	g_free(clocks);
}

static const char *why_not_allowed(const struct clocks *clocks, const struct caller *caller)
{
	if (*caller->rights.why_no_clocks)
		return caller->rights.why_no_clocks;
	return clocks->policy->is_allowed ? NULL : "acud's configuration lets nobody set clocks";
}

static struct hold *start_hold(struct clocks *clocks, const char *uuid, GError **why)
{
	const GPtrArray *devices = open_devices(clocks);
	const char *folder = clocks->policy->state_folder;
	struct managed_device *device = NULL;

	for (guint i = 0; i < devices->len; i++)
		if (g_str_equal(((struct managed_device *)devices->pdata[i])->uuid, uuid))
			device = devices->pdata[i];
	if (!device) {
		failure_set(why, "the device does not answer");
		return NULL;
	}

	int fd = keeper_ensure(&clocks->keeper, folder, why) ? journal_lock(folder, device, why)
							     : -1;
	if (fd < 0)
		return NULL;

	struct hold *hold = g_new(struct hold, 1);
	*hold = (struct hold){ folder, device, fd, g_hash_table_new(NULL, NULL) };
	g_hash_table_insert(clocks->holds, device->uuid, hold);
	return hold;
}

static struct hold *join_hold(struct clocks *clocks, const struct caller *caller, const char *uuid,
			      GError **why)
{
	const char *refusal = why_not_allowed(clocks, caller);
	struct hold *hold = g_hash_table_lookup(clocks->holds, uuid);

	if (refusal || (refusal = watch_why_not_on_device(clocks->watch, caller, uuid))) {
		failure_set(why, "%s", refusal);
		return NULL;
	}
	if (hold || (hold = start_hold(clocks, uuid, why)))
		g_hash_table_add(hold->holders, (void *)caller);
	return hold;
}

static void answer(const struct caller *caller, Acu__ClockAnswer result)
{
	caller_send(caller, (Acu__SupervisorMessage)MESSAGE_WITH(ACU__SUPERVISOR_MESSAGE, CLOCKS,
								 clocks, &result));
}

static void lock(struct clocks *clocks, const struct caller *caller, const char *uuid)
{
	Acu__ClockOutcome outcome = ACU__CLOCK_OUTCOME__INIT;
	g_autoptr(GError) why = NULL;
	const struct hold *hold = join_hold(clocks, caller, uuid, &why);

	if (hold) {
		struct device_clocks now = hold->device->operations->read_clocks(hold->device);

		outcome.core_mhz = now.core_mhz;
		outcome.memory_mhz = now.memory_mhz;
		caller_log(caller, "base clocks granted on device %u", hold->device->index);
	} else {
		outcome.refusal = why->message;
		caller_log(caller, "base clocks refused: %s", why->message);
	}
	answer(caller, (Acu__ClockAnswer)MESSAGE_WITH(ACU__CLOCK_ANSWER, LOCK, lock, &outcome));
}

static bool is_chosen(const Acu__ClockReset *request, unsigned index)
{
	for (size_t i = 0; i < request->n_devices; i++)
		if (request->devices[i] == index)
			return true;
	return !request->n_devices;
}

static Acu__ClockOutcome *reset_device(const struct clocks *clocks, const struct caller *caller,
				       struct managed_device *device)
{
	Acu__ClockOutcome outcome = ACU__CLOCK_OUTCOME__INIT;
	g_autoptr(GError) why = NULL;

	outcome.device = device->index;
	if (journal_reset(clocks->policy->state_folder, device, &why)) {
		caller_log(caller, "clock reset granted on device %u", device->index);
	} else {
		outcome.refusal = why->message;
		caller_log(caller, "clock reset refused on device %u: %s", device->index,
			   why->message);
	}
	return message_copy(&outcome.base);
}

static void reset(struct clocks *clocks, const struct caller *caller,
		  const Acu__ClockReset *request)
{
	g_autoptr(GPtrArray) outcomes = g_ptr_array_new_with_free_func(message_free);
	Acu__ClockResetOutcome outcome = ACU__CLOCK_RESET_OUTCOME__INIT;
	const char *refusal = why_not_allowed(clocks, caller);

	if (refusal) {
		outcome.refusal = (char *)refusal;
		caller_log(caller, "clock reset refused: %s", refusal);
	}
	for (guint i = 0; !refusal && i < open_devices(clocks)->len; i++) {
		struct managed_device *device = clocks->devices->pdata[i];

		if (is_chosen(request, device->index))
			g_ptr_array_add(outcomes, reset_device(clocks, caller, device));
	}
	outcome.n_devices = outcomes->len;
	outcome.devices = (Acu__ClockOutcome **)outcomes->pdata;
	answer(caller, (Acu__ClockAnswer)MESSAGE_WITH(ACU__CLOCK_ANSWER, RESET, reset, &outcome));
}

int clocks_on_request(struct clocks *clocks, const struct caller *caller,
		      const Acu__ClockRequest *request)
{
	if (request->kind_case == ACU__CLOCK_REQUEST__KIND_LOCK_UUID)
		lock(clocks, caller, request->lock_uuid);
	else if (request->kind_case == ACU__CLOCK_REQUEST__KIND_RESET)
		reset(clocks, caller, request->reset);
	else
		return -EPROTO;
	close_devices_if_idle(clocks);
	return 0;
}

static gboolean leave_hold(void *uuid, void *data, void *caller)
{
	const struct hold *hold = data;
	(void)uuid;

	g_hash_table_remove(hold->holders, caller);
	return !g_hash_table_size(hold->holders);
}

void clocks_remove_session(struct clocks *clocks, const struct caller *caller)
{
	g_hash_table_foreach_remove(clocks->holds, leave_hold, (void *)caller);
	close_devices_if_idle(clocks);
}

unsigned clocks_holder_count(const struct clocks *clocks, const char *uuid)
{
	const struct hold *hold = g_hash_table_lookup(clocks->holds, uuid);

	return hold ? g_hash_table_size(hold->holders) : 0;
}
