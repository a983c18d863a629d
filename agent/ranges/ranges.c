#include "agent/ranges/ranges.h"

#include <pthread.h>
#include <string.h>

#include "agent/base/lock.h"
#include "agent/base/vector.h"
#include "agent/link/link.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"
#include "proto/filter/range_match.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"

/* How many different ranges the worker hears of, to explain an empty result. */
#define MENTIONS_MAX 256
#define EARLY_RANGES_MAX 16384

struct open_range {
	Acu__Range range;
	uint64_t id;
	/* For a trace: 0 once it is in it. The thread is 0 unless the range was pushed. */
	int64_t opened_ns;
	int64_t closed_ns;
	uint32_t thread;
	bool was_opened_in_trace;
	bool was_considered_for_mention;
	char name[];
};

typedef VECTOR(struct open_range *) range_list;

struct thread_ranges {
	range_list stack;
	/* Pushes beyond the limit, which pops take first. */
	size_t untracked;
};

static struct {
	pthread_mutex_t lock;
	pthread_once_t once;
	pthread_key_t thread_key;
	range_list started;
	VECTOR(struct thread_ranges *) threads;
	VECTOR(Acu__Range *) gathered;
	/* Rises with every change, so that most launches need no lock. */
	_Atomic uint64_t generation;
} process = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_ONCE_INIT, .generation = 1 };

static struct ranges_session {
	/* A trace begins with the first use of a device. The ranges that close before wait for it.
	 */
	bool keeps_early;
	range_list early;
	uint64_t early_dropped;
	bool is_traced;
	/* Set if ranges limit a trace. */
	const Acu__Filter *bounds;
	uint64_t mentioned[MENTIONS_MAX];
	size_t mention_count;
	uint32_t sent_lists;
	void (*watcher)(void);
} session;

static _Thread_local struct {
	struct thread_ranges *ranges;
	uint64_t judged_generation;
	enum verdict verdict;
	bool is_missed_by_thread;
	uint64_t identified_generation;
	uint32_t number;
} own;

static void set_up(void);

static void take_lock(void)
{
	pthread_once(&process.once, set_up);
	lock_take(&process.lock, LOCK_RANGES);
}

static void drop_lock(void)
{
	lock_release(&process.lock, LOCK_RANGES);
}

static void bound_trace(void);

static void drop_lock_after_change(void)
{
	void (*tell)(void) = session.watcher;

	bound_trace();
	drop_lock();
	if (tell)
		tell();
}

static void trace_range(struct open_range *open)
{
	if (!session.is_traced || !open->opened_ns || !(open->was_opened_in_trace || trace_is_on()))
		return;
	trace_add(&(struct trace_event){
		.traits = { .kind = ACU__TRACE_KIND__TRACE_RANGE, .thread = open->thread },
		.name = open->name,
		.domain = open->range.domain,
		.start_ns = trace_time_of(open->opened_ns),
		.end_ns = open->closed_ns ? trace_time_of(open->closed_ns) : trace_now_ns(),
	});
	open->opened_ns = 0;
}

static void close_range(struct open_range *open)
{
	open->closed_ns = clock_now_ns();
	if (session.keeps_early && session.early.count < EARLY_RANGES_MAX &&
	    vector_push(&session.early, open))
		return;
	session.early_dropped += session.keeps_early;
	trace_range(open);
	free(open);
}

static void remove_at(range_list *list, size_t index)
{
	close_range(list->items[index]);
	memmove(list->items + index, list->items + index + 1,
		(--list->count - index) * sizeof(*list->items));
	process.generation++;
}

static void on_thread_end(void *data)
{
	struct thread_ranges *ending = data;

	take_lock();
	while (ending->stack.count)
		remove_at(&ending->stack, ending->stack.count - 1);
	for (size_t i = 0; i < process.threads.count; i++)
		if (process.threads.items[i] == ending)
			process.threads.items[i] = process.threads.items[--process.threads.count];
	bound_trace();
	drop_lock();
	free(ending->stack.items);
	free(ending);
	own.ranges = NULL;
}

static void forget_early_ones(void)
{
	while (session.early.count)
		free(session.early.items[--session.early.count]);
	session.early_dropped = 0;
}

static void drop_lock_in_child(void)
{
	forget_early_ones();
	trace_forget_thread();
	drop_lock();
}

static void set_up(void)
{
	session.keeps_early = secure_getenv(TRACE_VARIABLE) != NULL;
	pthread_key_create(&process.thread_key, on_thread_end);
	pthread_atfork(take_lock, drop_lock, drop_lock_in_child);
}

/* Returns with the lock. */
static struct thread_ranges *lock_own_ranges(void)
{
	take_lock();
	if (!own.ranges && vector_reserve(&process.threads) &&
	    (own.ranges = calloc(1, sizeof(*own.ranges)))) {
		process.threads.items[process.threads.count++] = own.ranges;
		pthread_setspecific(process.thread_key, own.ranges);
	}
	return own.ranges;
}

static struct open_range *add_range(range_list *list, const char *domain, const char *name)
{
	size_t length = strnlen(name, RANGE_NAME_MAX_BYTES);
	struct open_range *added = list->count < OPEN_RANGES_MAX && vector_reserve(list)
					   ? calloc(1, sizeof(*added) + length + 1)
					   : NULL;

	if (!added)
		return NULL;
	acu__range__init(&added->range);
	added->range.domain = (char *)domain;
	added->range.name = memcpy(added->name, name, length);
	added->range.is_pushed = list != &process.started;
	added->id = ++process.generation;
	added->opened_ns = clock_now_ns();
	added->thread = added->range.is_pushed ? trace_thread() : 0;
	list->items[list->count++] = added;
	bound_trace();
	added->was_opened_in_trace = session.is_traced && trace_is_on();
	return added;
}

static int depth_in(const struct thread_ranges *ranges, const char *domain)
{
	int depth = (int)ranges->untracked;

	for (size_t i = 0; i < ranges->stack.count; i++)
		depth += !strcmp(ranges->stack.items[i]->range.domain, domain);
	return depth;
}

int ranges_push(const char *domain, const char *name)
{
	struct thread_ranges *ranges = lock_own_ranges();
	int depth = ranges ? depth_in(ranges, domain) : -1;

	if (ranges && (ranges->untracked || !add_range(&ranges->stack, domain, name)))
		ranges->untracked++;
	drop_lock_after_change();
	return depth;
}

int ranges_pop(const char *domain)
{
	struct thread_ranges *ranges = lock_own_ranges();
	int depth = ranges ? depth_in(ranges, domain) - 1 : -1;

	if (depth >= 0 && ranges->untracked) {
		ranges->untracked--;
	} else if (depth >= 0) {
		size_t top = ranges->stack.count - 1;

		while (strcmp(ranges->stack.items[top]->range.domain, domain))
			top--;
		remove_at(&ranges->stack, top);
	}
	drop_lock_after_change();
	delivery_after_cleanup();
	return depth;
}

uint64_t ranges_start(const char *domain, const char *name)
{
	take_lock();

	const struct open_range *added = add_range(&process.started, domain, name);
	uint64_t id = added ? added->id : 0;
	if (session.bounds)
		drop_lock_after_change();
	else
		drop_lock();
	return id;
}

void ranges_end(uint64_t id)
{
	take_lock();
	for (size_t i = 0; i < process.started.count; i++)
		if (process.started.items[i]->id == id)
			remove_at(&process.started, i);
	drop_lock_after_change();
	delivery_after_cleanup();
}

static void gather(const range_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		(void)vector_push(&process.gathered, &list->items[i]->range);
}

static void gather_around(const struct thread_ranges *ranges)
{
	process.gathered.count = 0;
	gather(&process.started);
	if (ranges)
		gather(&ranges->stack);
}

static enum verdict judge_thread(const Acu__Filter *rules, const struct thread_ranges *ranges)
{
	gather_around(ranges);
	return launch_filter_judge_ranges(rules, process.gathered.items, process.gathered.count);
}

static enum verdict judge_process(const Acu__Filter *rules)
{
	enum verdict verdict = judge_thread(rules, NULL);

	for (size_t i = 0; i < process.threads.count && verdict != VERDICT_EXCLUDED; i++) {
		enum verdict by_thread = judge_thread(rules, process.threads.items[i]);

		if (by_thread != VERDICT_NOT_INCLUDED)
			verdict = by_thread;
	}
	return verdict;
}

/* A device's work belongs to no thread, so the ranges of any thread count for the process. */
static void bound_trace(void)
{
	if (session.bounds && link_is_up())
		trace_bound(judge_process(session.bounds) == VERDICT_ACCEPTED);
}

static void mention(const range_list *list)
{
	for (size_t i = 0; i < list->count && session.mention_count < MENTIONS_MAX; i++) {
		struct open_range *open = list->items[i];
		size_t known = 0;

		if (open->was_considered_for_mention)
			continue;
		open->was_considered_for_mention = true;

		uint64_t key =
			hash_text(hash_text(HASH_START + open->range.is_pushed, open->range.domain),
				  open->name);
		while (known < session.mention_count && session.mentioned[known] != key)
			known++;
		if (known < session.mention_count)
			continue;
		session.mentioned[session.mention_count++] = key;
		link_send(AGENT_MESSAGE(SEEN_RANGE, seen_range, &open->range));
	}
}

static void judge_afresh(const Acu__Filter *rules)
{
	take_lock();
	own.judged_generation = process.generation;
	own.verdict = rules->ranges_cover_process ? judge_process(rules)
						  : judge_thread(rules, own.ranges);
	if (own.verdict == VERDICT_NOT_INCLUDED) {
		own.is_missed_by_thread = judge_process(rules) == VERDICT_ACCEPTED;
		mention(&process.started);
		for (size_t i = 0; i < process.threads.count; i++)
			mention(&process.threads.items[i]->stack);
	}
	drop_lock();
}

enum verdict ranges_judge(const struct launch_filter *filter)
{
	if (!filter->rules->n_includes && !filter->rules->n_excludes)
		return VERDICT_ACCEPTED;
	if (own.judged_generation != process.generation)
		judge_afresh(filter->rules);
	if (own.verdict == VERDICT_NOT_INCLUDED && own.is_missed_by_thread)
		filter->counts->missed_by_thread++;
	return own.verdict;
}

uint32_t ranges_identify(const Acu__Filter *rules)
{
	Acu__RangeList list = ACU__RANGE_LIST__INIT;

	if (own.identified_generation == process.generation)
		return own.number;
	take_lock();
	own.identified_generation = process.generation;
	gather_around(NULL);
	for (size_t i = 0; rules->ranges_cover_process && i < process.threads.count; i++)
		if (process.threads.items[i] != own.ranges &&
		    process.gathered.count < OPEN_RANGES_MAX)
			gather(&process.threads.items[i]->stack);
	if (own.ranges)
		gather(&own.ranges->stack);
	list.n_ranges = process.gathered.count;
	list.ranges = process.gathered.items;
	own.number =
		process.gathered.count && link_send(AGENT_MESSAGE(RANGE_LIST, range_list, &list))
			? ++session.sent_lists
			: 0;
	drop_lock();
	return own.number;
}

const char *ranges_find_include(const Acu__Filter *rules)
{
	const char *text = NULL;

	take_lock();
	for (size_t thread = 0; !text && thread <= process.threads.count; thread++) {
		gather_around(thread < process.threads.count ? process.threads.items[thread]
							     : NULL);
		for (size_t i = 0; !text && i < rules->n_includes; i++)
			if (range_expression_matches(rules->includes[i], process.gathered.items,
						     process.gathered.count))
				text = rules->includes[i]->text;
	}
	drop_lock();
	return text;
}

void ranges_watch(void (*on_change)(void))
{
	take_lock();
	session.watcher = on_change;
	drop_lock();
}

static void visit_open_ones(void (*visit)(struct open_range *open))
{
	for (size_t thread = 0; thread <= process.threads.count; thread++) {
		const range_list *list = thread < process.threads.count
						 ? &process.threads.items[thread]->stack
						 : &process.started;

		for (size_t i = 0; i < list->count; i++)
			visit(list->items[i]);
	}
}

static void adopt_into_trace(struct open_range *open)
{
	open->was_opened_in_trace = true;
}

static void restart(struct open_range *open)
{
	open->opened_ns = clock_now_ns();
	open->was_opened_in_trace = open->was_considered_for_mention = false;
}

void ranges_begin_session(void)
{
	take_lock();
	session.keeps_early = true;
	visit_open_ones(restart);
	drop_lock();
}

void ranges_join(const Acu__Filter *bounds)
{
	take_lock();
	if (bounds && (bounds->n_includes || bounds->n_excludes)) {
		session.bounds = bounds;
		forget_early_ones();
		bound_trace();
	}
	session.is_traced = trace_has(ACU__TRACE_KIND__TRACE_RANGE);
	if (session.is_traced && trace_is_on()) {
		for (size_t i = 0; i < session.early.count; i++)
			trace_range(session.early.items[i]);
		outbox_count_lost(0, session.early_dropped, 0);
		visit_open_ones(adopt_into_trace);
	}
	forget_early_ones();
	session.keeps_early = false;
	drop_lock();
}

void ranges_end_session(void)
{
	take_lock();
	visit_open_ones(trace_range);
	forget_early_ones();
	free(session.early.items);
	session = (struct ranges_session){ 0 };
	/* What each thread remembers of verdicts and lists is void. */
	process.generation++;
	drop_lock();
}

void ranges_trace_open_ones(void)
{
	take_lock();
	visit_open_ones(trace_range);
	drop_lock();
}
