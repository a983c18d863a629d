/*
 * A session draws on several pools: the two limits of the configuration, the machine's memory, and
 * that of each control group above its worker. It starts when each has room, or has no other
 * session.
 */
#include "daemon/root/supervisor/admission.h"

#include "daemon/base/cgroup.h"
#include "daemon/base/kernel_file.h"
#include "daemon/root/supervisor/predecessors.h"
#include "proto/support/clock.h"

/* A worker peaks at 120 MiB while CUPTI's catalogue loads. The rest is for acu and the program. */
#define COUNTERS_RESERVE_BYTES (160LL << 20)
/* Ranks start together, but their workers load it one at a time. */
#define RANK_RESERVE_BYTES (48LL << 20)
/* The ranks that run may be waiting for it, so after this it runs unprofiled. */
#define RANK_PATIENCE_NS (5 * NS_PER_SECOND)
#define PLAIN_RESERVE_BYTES (16LL << 20)
/* Real memory is never given out to the last byte: sessions grow, and waiting ones take some. */
#define MARGIN_FRACTION 8
#define MARGIN_MAX_BYTES (1LL << 30)

/* The pool of a control group is named by its folder. */
#define POOL_OF_ALL "memory-mib"
#define POOL_OF_USER "memory-mib-per-user"
#define POOL_OF_MACHINE "machine"

/* The places in `pools` of each entry. Those of control groups follow. */
enum {
	USERS_POOL,
	COMMON_POOL,
	MACHINES_POOL
};

struct pool {
	int64_t room_bytes;
	unsigned running;
	bool runs_a_rank;
};

static int64_t without_margin(int64_t free_bytes, int64_t size_bytes)
{
	return free_bytes - MIN(size_bytes / MARGIN_FRACTION, MARGIN_MAX_BYTES);
}

static int64_t read_room(const struct config *config, guint place, const char *name)
{
	struct cgroup_memory group;

	if (place < MACHINES_POOL)
		return (int64_t)config->limits[place == USERS_POOL ? LIMIT_MEMORY_MIB_PER_USER
								   : LIMIT_MEMORY_MIB]
		       << 20;
	if (place > MACHINES_POOL)
		return cgroup_read_memory(name, &group)
			       ? without_margin(group.limit_bytes - group.used_bytes,
						group.limit_bytes)
			       : INT64_MAX;

	g_autofree char *text = kernel_file_read("/proc/meminfo");
	return text ? without_margin(kernel_file_number(text, "MemAvailable:") << 10, INT64_MAX)
		    : INT64_MAX;
}

static struct pool *find_pool(GHashTable *pools, const struct config *config, guint place,
			      const char *name)
{
	struct pool *pool = g_hash_table_lookup(pools, name);

	if (!pool) {
		pool = g_new0(struct pool, 1);
		pool->room_bytes = read_room(config, place, name);
		g_hash_table_insert(pools, g_strdup(name), pool);
	}
	return pool;
}

static struct pool *pool_at(GHashTable *pools, const struct config *config,
			    const struct entry *entry, guint place)
{
	return find_pool(pools, config, place, entry->pools->pdata[place]);
}

static void charge_earlier(GHashTable *pools, const struct config *config,
			   const Acu__SessionStatus *session)
{
	g_autofree char *user = g_strdup_printf("%u", session->uid);
	const char *const names[] = { user, POOL_OF_ALL, POOL_OF_MACHINE };

	for (guint i = 0; i < COUNT_OF(names); i++) {
		struct pool *pool = find_pool(pools, config, i, names[i]);

		/* One that is still queued there came first. */
		pool->room_bytes -= session->is_queued  ? COUNTERS_RESERVE_BYTES
				    : i < MACHINES_POOL ? (int64_t)session->memory_bytes
							: 0;
		pool->running += !session->is_queued && !session->is_monitored;
		/* It may be one, and then waits for those that came here. */
		pool->runs_a_rank |= !session->is_monitored;
	}
}

static void charge_predecessors(GHashTable *pools, const struct admission *admission)
{
	g_autoptr(GPtrArray) predecessors = predecessors_read(admission->folder);

	for (guint i = 0; i < predecessors->len; i++) {
		const Acu__Status *status = ((struct predecessor *)predecessors->pdata[i])->status;

		for (size_t j = 0; j < status->n_sessions; j++)
			charge_earlier(pools, admission->config, status->sessions[j]);
	}
}

static void charge(GHashTable *pools, const struct config *config, const struct entry *entry)
{
	int64_t taken_bytes = entry->is_rank ? entry->memory.own_bytes : entry->memory.peak_bytes;
	int64_t to_come = MAX(entry->reserve_bytes - taken_bytes, 0);

	for (guint i = 0; i < entry->pools->len; i++) {
		struct pool *pool = pool_at(pools, config, entry, i);

		/* The kernel's figures have what the worker holds by now. */
		pool->room_bytes -= to_come + (i < MACHINES_POOL ? entry->memory.own_bytes : 0);
		pool->running += entry->state == RUNNING;
		pool->runs_a_rank |= entry->is_rank;
	}
}

/* Returns the memory that is short, in words, or NULL. */
static const char *find_shortage(GHashTable *pools, const struct config *config,
				 const struct entry *entry)
{
	static const char *const words[] = { [USERS_POOL] = "acud's " POOL_OF_USER,
					     [COMMON_POOL] = "acud's " POOL_OF_ALL,
					     [MACHINES_POOL] = "this machine's memory",
					     "the memory that this job or user may take" };
	const struct pool *own = pool_at(pools, config, entry, USERS_POOL);

	int64_t peak_bytes = entry->reserve_bytes == RANK_RESERVE_BYTES ? COUNTERS_RESERVE_BYTES
									: entry->reserve_bytes;

	for (guint i = 0; i < entry->pools->len; i++) {
		const struct pool *pool = pool_at(pools, config, entry, i);
		/* A user's further sessions leave room for someone else's first. */
		bool leaves_room = own->running && i != USERS_POOL &&
				   !(entry->serves_host && i > MACHINES_POOL);
		int64_t needed = peak_bytes + (leaves_room ? COUNTERS_RESERVE_BYTES : 0);

		if (pool->running && pool->room_bytes < needed)
			return words[MIN(i, COUNT_OF(words) - 1)];
	}
	return NULL;
}

static void admit(struct entry *entry, enum entry_state state)
{
	entry->state = state;
	entry->admitted_ns = clock_now_ns();
	CALLER_ANSWER(entry->caller, ADMITTED, admitted, true);
}

static void refuse(struct entry *entry, const char *why)
{
	g_autofree char *text = g_strdup_printf("acud cannot start a session: %s.", why);

	entry->is_refused = true;
	caller_log(entry->caller, "refused a session: %s", why);
	CALLER_ANSWER(entry->caller, REFUSAL, refusal, text);
}

static void try_to_admit(GHashTable *pools, const struct config *config, struct entry *entry)
{
	const char *shortage = find_shortage(pools, config, entry);
	const struct pool *own = pool_at(pools, config, entry, USERS_POOL);
	bool is_awaited =
		(entry->is_rank && own->runs_a_rank) || (entry->serves_host && own->running);

	/* A caller that was stopped in the queue could not use its room. */
	if (entry->is_refused ||
	    (!shortage && entry->was_told && process_is_halted(entry->caller->pid)))
		return;
	if (!is_awaited || !entry->awaited_ns)
		entry->awaited_ns = is_awaited ? clock_now_ns() : 0;
	if (!shortage) {
		admit(entry, RUNNING);
		charge(pools, config, entry);
	} else if (is_awaited && clock_now_ns() - entry->awaited_ns > RANK_PATIENCE_NS) {
		g_autofree char *why = g_strdup_printf("%s has no room for another rank", shortage);

		refuse(entry, why);
	} else if (!entry->was_told) {
		entry->was_told = true;
		caller_log(entry->caller, "queued for %s", shortage);
		CALLER_ANSWER(entry->caller, QUEUED, queued, (char *)shortage);
	}
}

static gint is_not_queued(const void *entry, const void *unused)
{
	(void)unused;
	return ((const struct entry *)entry)->state != QUEUED;
}

void admission_advance(struct admission *admission)
{
	GList *first = g_queue_find_custom(&admission->entries, NULL, is_not_queued);

	if (!first)
		return;

	g_autoptr(GHashTable) pools =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	charge_predecessors(pools, admission);
	for (GList *link = admission->entries.head; link; link = link->next)
		if (is_not_queued(link->data, NULL))
			charge(pools, admission->config, link->data);
	/* Users with no session go first. */
	for (int is_second = false; is_second <= true; is_second++)
		for (GList *link = first; link; link = link->next)
			if (!is_not_queued(link->data, NULL) &&
			    (is_second ||
			     !pool_at(pools, admission->config, link->data, USERS_POOL)->running))
				try_to_admit(pools, admission->config, link->data);
}

/* For g_free(), or NULL. */
static char *check_numbers(const struct admission *admission, uid_t user, bool is_monitored)
{
	const unsigned *limits = admission->config->limits;
	const char *things = is_monitored ? "monitored processes" : "sessions";
	const char *setting = is_monitored ? "monitored-processes" : "sessions";
	unsigned all = 0, own = 0;

	for (const GList *link = admission->entries.head; link; link = link->next) {
		const struct entry *entry = link->data;

		if ((entry->state == MONITORED) != is_monitored)
			continue;
		all++;
		own += entry->caller->uid == user;
	}
	if (own >= limits[is_monitored ? LIMIT_MONITORED_PER_USER : LIMIT_SESSIONS_PER_USER])
		return g_strdup_printf("this user has %u %s, the most that %s-per-user allows", own,
				       things, setting);
	if (all >= limits[is_monitored ? LIMIT_MONITORED : LIMIT_SESSIONS])
		return g_strdup_printf("there are %u %s, the most that its configuration allows",
				       all, things);
	return NULL;
}

bool admission_request(struct admission *admission, struct entry *entry,
		       const Acu__Admission *request)
{
	g_autofree char *why_not =
		check_numbers(admission, entry->caller->uid, request->is_monitored);

	if (why_not) {
		refuse(entry, why_not);
		return false;
	}
	entry->pools = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(entry->pools, g_strdup_printf("%u", entry->caller->uid));
	g_ptr_array_add(entry->pools, g_strdup(POOL_OF_ALL));
	g_queue_push_tail(&admission->entries, entry);
	if (request->is_monitored || !admission->queues) {
		admit(entry, request->is_monitored ? MONITORED : RUNNING);
		return true;
	}
	g_ptr_array_add(entry->pools, g_strdup(POOL_OF_MACHINE));
	cgroup_list_memory_limits(entry->worker, entry->pools);
	entry->reserve_bytes = !request->needs_counters ? PLAIN_RESERVE_BYTES
			       : request->is_rank       ? RANK_RESERVE_BYTES
							: COUNTERS_RESERVE_BYTES;
	entry->is_rank = request->is_rank;
	entry->serves_host = request->serves_host;
	entry->state = QUEUED;
	admission_advance(admission);
	return true;
}

void admission_remove(struct admission *admission, struct entry *entry)
{
	g_queue_remove(&admission->entries, entry);
	g_clear_pointer(&entry->pools, g_ptr_array_unref);
}

struct usage {
	int64_t bytes;
	const struct entry *largest;
};

/* Only the largest worker of the user who takes most pays for a sum. */
const struct entry *admission_find_excess(const struct admission *admission, const char **why)
{
	g_autoptr(GHashTable) users = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const unsigned *limits = admission->config->limits;
	struct usage most = { 0 };
	int64_t all_bytes = 0;

	for (const GList *link = admission->entries.head; link; link = link->next) {
		const struct entry *entry = link->data;
		struct usage *usage =
			g_hash_table_lookup(users, GUINT_TO_POINTER(entry->caller->uid));

		if (!usage)
			g_hash_table_insert(users, GUINT_TO_POINTER(entry->caller->uid),
					    usage = g_new0(struct usage, 1));
		if (!usage->largest || entry->memory.own_bytes > usage->largest->memory.own_bytes)
			usage->largest = entry;
		usage->bytes += entry->memory.own_bytes;
		all_bytes += entry->memory.own_bytes;
		if (usage->bytes > most.bytes)
			most = *usage;
	}

	bool is_users = most.bytes >> 20 >= limits[LIMIT_MEMORY_MIB_PER_USER];
	*why = is_users ? "this user's sessions take more than " POOL_OF_USER
			: "all sessions take more than " POOL_OF_ALL ", and this user's the most";
	return is_users || all_bytes >> 20 >= limits[LIMIT_MEMORY_MIB] ? most.largest : NULL;
}
