#include "daemon/user/worker/conditions.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "proto/support/job.h"

/* No process has this token. */
#define LAST_LOOK 0
#define COMMAND_LINE_MAX_BYTES 120
#define MISSED_NOTES_MAX 8

#define ASK_FOR_CLOCKS(conditions, ...)                       \
	ASK_SUPERVISOR((conditions)->session, CLOCKS, clocks, \
		       &(Acu__ClockRequest)MESSAGE_WITH(ACU__CLOCK_REQUEST, __VA_ARGS__))

struct waiter {
	conditions_ready_fn then;
	size_t token;
};

/* The supervisor answers in order. */
struct conditions {
	struct session *session;
	/* Sets of pids, and of device numbers. */
	GHashTable *agents;
	GHashTable *shared_devices;
	/* Of Acu__WatchEvent: those that name processes of the session. */
	GPtrArray *member_events;
	/* Their numbers as the user sees them. */
	GHashTable *shown_pids;
	/* Of struct waiter, one for each WatchRequest. */
	GQueue waiters;
	/* The numbers of the devices whose clocks were asked for: all, and those unanswered. */
	GHashTable *clocked_devices;
	GQueue unanswered_devices;
	bool is_resetting;
	/* As in Acu__Job, of the last process that was one of several ranks; or 0. */
	uint64_t launch;
};

static bool has_agent(const struct conditions *conditions, const Acu__DeviceUser *user)
{
	return g_hash_table_contains(conditions->agents, GUINT_TO_POINTER(user->pid));
}

static char *name_of(const Acu__DeviceUser *user)
{
	if (!user->is_same_user)
		return g_strdup("another user's");
	return g_utf8_make_valid(user->name.len ? (const char *)user->name.data : "",
				 (gssize)user->name.len);
}

/* Read here, with the user's own rights: reading it can block, and the supervisor must not. */
static char *command_line_of(const Acu__DeviceUser *user)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/cmdline", user->pid);
	int fd = user->is_same_user && !user->has_ended ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	char text[COMMAND_LINE_MAX_BYTES + 1];
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text));

	if (fd >= 0)
		close(fd);
	if (length <= 1)
		return name_of(user);
	for (ssize_t i = 0; i < length; i++)
		text[i] = text[i] ? text[i] : ' ';

	/* The last byte ends the last word, or else shows that there is more. */
	g_autofree char *valid = g_utf8_make_valid(text, length - 1);
	return g_strconcat(valid, length == sizeof(text) ? "..." : "", NULL);
}

static void append_neighbour(const struct session *session, GString *list,
			     const Acu__DeviceUser *user)
{
	g_autofree char *command = command_line_of(user);
	pid_t pid = session_pid_of_stranger(session, (pid_t)user->pid);

	if (list->len)
		g_string_append(list, ", ");
	if (pid)
		g_string_append_printf(list, "%d (%s)", pid, command);
	else if (user->pid && user->has_ended)
		g_string_append_printf(list, "one (%s)", command);
	else
		g_string_append(list, "one outside this container");
	if (user->has_ended)
		g_string_append(list, " for a moment");
}

static void warn(struct conditions *conditions, uint32_t device, const char *list)
{
	if (!g_hash_table_add(conditions->shared_devices, GUINT_TO_POINTER(device))) {
		recorder_note(conditions->session->recorder, false,
			      "More applications on device[%u]: %s", device, list);
		return;
	}
	recorder_note(conditions->session->recorder, false,
		      "Applications running on device[%u] may affect the profiling metrics.",
		      device);
	recorder_note(conditions->session->recorder, false, "   Running application list: %s",
		      list);
}

/* Ranks take turns on the counters, and whoever starts them knows that they share a device. */
static bool is_of_own_launch(const struct conditions *conditions, const Acu__DeviceUser *user)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/environ", user->pid);
	g_autoptr(GPtrArray) environment = g_ptr_array_new();
	g_autofree char *text = NULL;
	struct job job;
	size_t size;

	if (!conditions->launch || !user->is_same_user)
		return false;
	/* A worker has no capabilities, so it cannot read the environment of root's processes. */
	if (user->launch)
		return user->launch == conditions->launch;
	/* One that has ended can no longer be told from a rank. */
	if (user->has_ended || !g_file_get_contents(path, &text, &size, NULL) || !size)
		return user->has_ended || !g_file_test(path, G_FILE_TEST_EXISTS);
	for (char *entry = text; entry < text + size; entry += strlen(entry) + 1)
		g_ptr_array_add(environment, entry);
	g_ptr_array_add(environment, NULL);
	job_find(&job, (char **)environment->pdata);
	return job.message.launch == conditions->launch;
}

/* Now, as the process may have ended by the time that it is named. */
static void keep_members(struct conditions *conditions, const Acu__WatchEvent *event)
{
	g_ptr_array_add(conditions->member_events, message_copy(&event->base));
	for (size_t i = 0; i < event->n_members; i++) {
		pid_t pid = (pid_t)event->members[i]->pid;

		g_hash_table_insert(
			conditions->shown_pids, GINT_TO_POINTER(pid),
			GINT_TO_POINTER(session_pid_of_member(conditions->session, pid)));
	}
}

static void note_neighbours(struct conditions *conditions, const Acu__WatchEvent *event)
{
	g_autoptr(GString) list = g_string_new(NULL);
	unsigned agent_count = g_hash_table_size(conditions->agents);

	if (event->n_members)
		keep_members(conditions, event);
	for (size_t i = 0; i < event->n_neighbours; i++)
		if (!has_agent(conditions, event->neighbours[i]) &&
		    !is_of_own_launch(conditions, event->neighbours[i]))
			append_neighbour(conditions->session, list, event->neighbours[i]);
	if (event->unplaced_count > agent_count)
		g_string_printf(list, "at least %u that acud cannot identify",
				event->unplaced_count - agent_count);
	if (list->len)
		warn(conditions, event->device, list->str);
}

/* Notes the session's processes that used a device and never loaded the agent. */
static void note_missed(const struct conditions *conditions)
{
	unsigned count = 0;

	for (guint i = 0; i < conditions->member_events->len; i++) {
		const Acu__WatchEvent *event = conditions->member_events->pdata[i];

		for (size_t j = 0; j < event->n_members; j++) {
			const Acu__DeviceUser *member = event->members[j];
			g_autofree char *name = name_of(member);
			int pid = GPOINTER_TO_INT(g_hash_table_lookup(
				conditions->shown_pids, GUINT_TO_POINTER(member->pid)));
			g_autofree char *subject =
				pid ? g_strdup_printf("Process %d", pid) : g_strdup("A process");

			if (!has_agent(conditions, member) && count++ < MISSED_NOTES_MAX)
				recorder_note(
					conditions->session->recorder, false,
					"%s (%s) %s device %u without acu's agent, so "
					"no launch of it is profiled. It may have been started "
					"with a cleared environment.",
					subject, name, member->has_ended ? "opened" : "used",
					event->device);
		}
	}
	if (count > MISSED_NOTES_MAX)
		recorder_note(conditions->session->recorder, false, "So did %u more processes.",
			      count - MISSED_NOTES_MAX);
}

struct conditions *conditions_create(struct session *session)
{
	struct conditions *conditions = g_new0(struct conditions, 1);

	conditions->session = session;
	conditions->agents = g_hash_table_new(NULL, NULL);
	conditions->shared_devices = g_hash_table_new(NULL, NULL);
	conditions->member_events = g_ptr_array_new_with_free_func(message_free);
	conditions->shown_pids = g_hash_table_new(NULL, NULL);
	conditions->clocked_devices = g_hash_table_new(NULL, NULL);
	return conditions;
}

void conditions_destroy(struct conditions *conditions)
{
	g_hash_table_unref(conditions->agents);
	g_hash_table_unref(conditions->shared_devices);
	g_ptr_array_unref(conditions->member_events);
	g_hash_table_unref(conditions->shown_pids);
	g_queue_clear_full(&conditions->waiters, g_free);
	g_hash_table_unref(conditions->clocked_devices);
	g_queue_clear(&conditions->unanswered_devices);
	g_free(conditions);
}

void conditions_on_process(struct conditions *conditions, pid_t pid, const Acu__Hello *hello)
{
	Acu__WatchRequest news = ACU__WATCH_REQUEST__INIT;

	if (hello->job && hello->rank && hello->rank->count != 1)
		conditions->launch = hello->job->launch;
	g_hash_table_add(conditions->agents, GINT_TO_POINTER(pid));
	/* A launcher such as srun has a daemon start the program, outside acu's descendants. */
	news.member = pid;
	news.launch = conditions->launch;
	if (pid > 0)
		ASK_SUPERVISOR(conditions->session, WATCH, watch, &news);
}

static void ask_for_a_look(struct conditions *conditions, char *uuid, struct waiter waiter)
{
	Acu__WatchRequest question = ACU__WATCH_REQUEST__INIT;

	question.device_uuid = uuid;
	g_queue_push_tail(&conditions->waiters, g_memdup2(&waiter, sizeof(waiter)));
	ASK_SUPERVISOR(conditions->session, WATCH, watch, &question);
}

static void note_refusal(const struct conditions *conditions, unsigned device, const char *why)
{
	recorder_note(conditions->session->recorder, false,
		      "The clocks of device %u are not locked, so they may vary: %s.", device, why);
}

static void lock_clocks(struct conditions *conditions, const struct device *device)
{
	if (!g_hash_table_add(conditions->clocked_devices, GUINT_TO_POINTER(device->index)))
		return;
	if (!device->backend->add_devices) {
		note_refusal(conditions, device->index, "its back end has no control over them");
		return;
	}
	g_queue_push_tail(&conditions->unanswered_devices, GUINT_TO_POINTER(device->index));
	ASK_FOR_CLOCKS(conditions, LOCK_UUID, lock_uuid, device->report->uuid);
}

void conditions_prepare(struct conditions *conditions, const struct device *device, size_t token,
			conditions_ready_fn then)
{
	if (!device->is_excluded && conditions->session->request->settings->lock_clocks)
		lock_clocks(conditions, device);
	if (!device->is_excluded && device->backend->add_devices)
		ask_for_a_look(conditions, device->report->uuid, (struct waiter){ then, token });
	else
		then(conditions->session, token);
}

void conditions_conclude(struct conditions *conditions, conditions_ready_fn then)
{
	ask_for_a_look(conditions, "", (struct waiter){ then, LAST_LOOK });
}

static void label_mps(const struct session *session, unsigned index)
{
	for (guint i = 0; i < session->devices->len; i++) {
		struct device *device = session->devices->pdata[i];

		device->is_under_mps |= device->index == index;
	}
	recorder_note(session->recorder, false,
		      "MPS runs on device %u. Counters there include the work of all its clients, "
		      "and that work can lengthen durations.",
		      index);
}

int conditions_on_watch(struct conditions *conditions, const Acu__WatchEvent *event)
{
	const Acu__SessionRequest *request = conditions->session->request;

	if (!event->is_answer) {
		if (request && event->has_mps)
			label_mps(conditions->session, event->device);
		if (request)
			note_neighbours(conditions, event);
		return 0;
	}

	g_autofree struct waiter *waiter = g_queue_pop_head(&conditions->waiters);
	if (!waiter)
		return -EPROTO;
	if (waiter->token == LAST_LOOK && request && !request->settings->application_only)
		note_missed(conditions);
	waiter->then(conditions->session, waiter->token);
	return 0;
}

int conditions_on_reset(struct conditions *conditions, const Acu__ClockReset *reset)
{
	if (conditions->is_resetting || reset->n_devices > SESSION_MAX_DEVICES)
		return -EPROTO;
	conditions->is_resetting = true;
	return ASK_FOR_CLOCKS(conditions, RESET, reset, (Acu__ClockReset *)reset);
}

static void note_lock(const struct conditions *conditions, unsigned device,
		      const Acu__ClockOutcome *outcome)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "The clocks of device %u are locked to their base", device);
	if (outcome->core_mhz)
		g_string_append_printf(text, "; its cores read %u MHz", outcome->core_mhz);
	if (outcome->memory_mhz)
		g_string_append_printf(text, "; its memory reads %u MHz", outcome->memory_mhz);
	g_string_append_c(text, '.');
	recorder_routine_note(conditions->session->recorder, text->str);
}

int conditions_on_clocks(struct conditions *conditions, const Acu__ClockAnswer *answer)
{
	if (answer->kind_case == ACU__CLOCK_ANSWER__KIND_RESET)
		return TELL_CLIENT(conditions->session, CLOCK_RESET, clock_reset, answer->reset);
	if (answer->kind_case != ACU__CLOCK_ANSWER__KIND_LOCK ||
	    !conditions->unanswered_devices.length)
		return -EPROTO;

	unsigned device = GPOINTER_TO_UINT(g_queue_pop_head(&conditions->unanswered_devices));
	if (*answer->lock->refusal)
		note_refusal(conditions, device, answer->lock->refusal);
	else
		note_lock(conditions, device, answer->lock);
	return 0;
}
