#include "agent/ranges/ranges.h"

#include <pthread.h>
#include <string.h>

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

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static range_list started;
static VECTOR(struct thread_ranges *) threads;
static VECTOR(uint64_t) mentioned;
static VECTOR(Acu__Range *) gathered;
static pthread_key_t thread_key;
/* Rises with every change, so that most launches need no lock. */
static _Atomic uint64_t generation = 1;

static void (*_Atomic watcher)(void);

/* A trace begins with the first use of a device. The ranges that closed before wait for it. */
static struct {
	bool is_kept;
	range_list ranges;
	uint64_t dropped;
} early;

static _Thread_local struct {
	struct thread_ranges *ranges;
	uint64_t judged_generation;
	enum verdict verdict;
	bool is_missed_by_thread;
	uint64_t identified_generation;
	uint32_t number;
} own;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

static void drop_lock_after_change(void)
{
	void (*tell)(void) = watcher;

	drop_lock();
	if (tell)
		tell();
}

static void trace_range(struct open_range *open)
{
	if (!trace_has(ACU__TRACE_KIND__TRACE_RANGE) || !open->opened_ns ||
	    !(open->was_opened_in_trace || trace_is_on()))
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
	if (early.is_kept && early.ranges.count < EARLY_RANGES_MAX &&
	    vector_push(&early.ranges, open))
		return;
	early.dropped += early.is_kept;
	trace_range(open);
	free(open);
}

static void remove_at(range_list *list, size_t index)
{
	close_range(list->items[index]);
	memmove(list->items + index, list->items + index + 1,
		(--list->count - index) * sizeof(*list->items));
	generation++;
}

static void on_thread_end(void *data)
{
	struct thread_ranges *ending = data;

	take_lock();
	while (ending->stack.count)
		remove_at(&ending->stack, ending->stack.count - 1);
	for (size_t i = 0; i < threads.count; i++)
		if (threads.items[i] == ending)
			threads.items[i] = threads.items[--threads.count];
	drop_lock();
	free(ending->stack.items);
	free(ending);
	own.ranges = NULL;
}

static void forget_early_ones(void)
{
	while (early.ranges.count)
		free(early.ranges.items[--early.ranges.count]);
	early.dropped = 0;
}

static void drop_lock_in_child(void)
{
	forget_early_ones();
	trace_forget_thread();
	drop_lock();
}

static void set_up(void)
{
	early.is_kept = secure_getenv(TRACE_VARIABLE) != NULL;
	pthread_key_create(&thread_key, on_thread_end);
	pthread_atfork(take_lock, drop_lock, drop_lock_in_child);
}

static void set_up_and_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
	take_lock();
}

/* Returns with the lock. */
static struct thread_ranges *lock_own_ranges(void)
{
	set_up_and_lock();
	if (!own.ranges && vector_reserve(&threads) &&
	    (own.ranges = calloc(1, sizeof(*own.ranges)))) {
		threads.items[threads.count++] = own.ranges;
		pthread_setspecific(thread_key, own.ranges);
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
	added->range.is_pushed = list != &started;
	added->id = ++generation;
	added->opened_ns = clock_now_ns();
	added->thread = added->range.is_pushed ? trace_thread() : 0;
	added->was_opened_in_trace = trace_has(ACU__TRACE_KIND__TRACE_RANGE) && trace_is_on();
	return list->items[list->count++] = added;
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
	lock_own_ranges();

	const struct open_range *added = add_range(&started, domain, name);
	uint64_t id = added ? added->id : 0;
	drop_lock();
	return id;
}

void ranges_end(uint64_t id)
{
	take_lock();
	for (size_t i = 0; i < started.count; i++)
		if (started.items[i]->id == id)
			remove_at(&started, i);
	drop_lock_after_change();
	delivery_after_cleanup();
}

static void gather(const range_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		(void)vector_push(&gathered, &list->items[i]->range);
}

static void gather_around(const struct thread_ranges *ranges)
{
	gathered.count = 0;
	gather(&started);
	if (ranges)
		gather(&ranges->stack);
}

static enum verdict judge_thread(const Acu__Filter *rules, const struct thread_ranges *ranges)
{
	gather_around(ranges);
	return launch_filter_judge_ranges(rules, gathered.items, gathered.count);
}

static enum verdict judge_process(const Acu__Filter *rules)
{
	enum verdict verdict = judge_thread(rules, NULL);

	for (size_t i = 0; i < threads.count && verdict != VERDICT_EXCLUDED; i++) {
		enum verdict by_thread = judge_thread(rules, threads.items[i]);

		if (by_thread != VERDICT_NOT_INCLUDED)
			verdict = by_thread;
	}
	return verdict;
}

static void mention(const range_list *list)
{
	for (size_t i = 0; i < list->count && mentioned.count < MENTIONS_MAX; i++) {
		struct open_range *open = list->items[i];
		size_t known = 0;

		if (open->was_considered_for_mention)
			continue;
		open->was_considered_for_mention = true;

		uint64_t key =
			hash_text(hash_text(HASH_START + open->range.is_pushed, open->range.domain),
				  open->name);
		while (known < mentioned.count && mentioned.items[known] != key)
			known++;
		if (known == mentioned.count && vector_push(&mentioned, key))
			link_send(AGENT_MESSAGE(SEEN_RANGE, seen_range, &open->range));
	}
}

static void judge_afresh(const Acu__Filter *rules)
{
	take_lock();
	own.judged_generation = generation;
	own.verdict = rules->ranges_cover_process ? judge_process(rules)
						  : judge_thread(rules, own.ranges);
	if (own.verdict == VERDICT_NOT_INCLUDED) {
		own.is_missed_by_thread = judge_process(rules) == VERDICT_ACCEPTED;
		mention(&started);
		for (size_t i = 0; i < threads.count; i++)
			mention(&threads.items[i]->stack);
	}
	drop_lock();
}

enum verdict ranges_judge(const struct launch_filter *filter)
{
	if (!filter->rules->n_includes && !filter->rules->n_excludes)
		return VERDICT_ACCEPTED;
	if (own.judged_generation != generation)
		judge_afresh(filter->rules);
	if (own.verdict == VERDICT_NOT_INCLUDED && own.is_missed_by_thread)
		filter->counts->missed_by_thread++;
	return own.verdict;
}

uint32_t ranges_identify(const Acu__Filter *rules)
{
	static uint32_t last_number;
	Acu__RangeList list = ACU__RANGE_LIST__INIT;

	if (own.identified_generation == generation)
		return own.number;
	take_lock();
	own.identified_generation = generation;
	gathered.count = 0;
	gather(&started);
	for (size_t i = 0; rules->ranges_cover_process && i < threads.count; i++)
		if (threads.items[i] != own.ranges && gathered.count < OPEN_RANGES_MAX)
			gather(&threads.items[i]->stack);
	if (own.ranges)
		gather(&own.ranges->stack);
	list.n_ranges = gathered.count;
	list.ranges = gathered.items;
	own.number = gathered.count && link_send(AGENT_MESSAGE(RANGE_LIST, range_list, &list))
			     ? ++last_number
			     : 0;
	drop_lock();
	return own.number;
}

const char *ranges_find_include(const Acu__Filter *rules)
{
	const char *text = NULL;

	take_lock();
	for (size_t thread = 0; !text && thread <= threads.count; thread++) {
		gather_around(thread < threads.count ? threads.items[thread] : NULL);
		for (size_t i = 0; !text && i < rules->n_includes; i++)
			if (range_expression_matches(rules->includes[i], gathered.items,
						     gathered.count))
				text = rules->includes[i]->text;
	}
	drop_lock();
	return text;
}

void ranges_watch(void (*on_change)(void))
{
	watcher = on_change;
}

static void visit_open_ones(void (*visit)(struct open_range *open))
{
	for (size_t thread = 0; thread <= threads.count; thread++) {
		const range_list *list =
			thread < threads.count ? &threads.items[thread]->stack : &started;

		for (size_t i = 0; i < list->count; i++)
			visit(list->items[i]);
	}
}

static void adopt_into_trace(struct open_range *open)
{
	open->was_opened_in_trace = true;
}

void ranges_trace_early_ones(void)
{
	set_up_and_lock();
	if (trace_has(ACU__TRACE_KIND__TRACE_RANGE) && trace_is_on()) {
		for (size_t i = 0; i < early.ranges.count; i++)
			trace_range(early.ranges.items[i]);
		outbox_count_lost(0, early.dropped, 0);
		visit_open_ones(adopt_into_trace);
	}
	forget_early_ones();
	early.is_kept = false;
	drop_lock();
}

void ranges_trace_open_ones(void)
{
	take_lock();
	visit_open_ones(trace_range);
	drop_lock();
}
