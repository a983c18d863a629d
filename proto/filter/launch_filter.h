/* Decides, launch by launch, what to profile or to print. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proto/filter/pattern.h"
#include "report.pb-c.h"

/* With more kernels or shapes than this, the further ones are never counted as repeats. */
#define FILTER_TALLY_SLOTS (1 << 18)

/* In the order in which the filters apply. */
enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_PROFILER_STOPPED,
	VERDICT_BEFORE_MATCH,
	VERDICT_OTHER_DEVICE,
	VERDICT_NOT_INCLUDED,
	VERDICT_EXCLUDED,
	VERDICT_OTHER_NAME,
	VERDICT_OTHER_ID,
	VERDICT_OTHER_CALLER,
	VERDICT_NOT_PICKED,
	VERDICT_SKIPPED,
	VERDICT_ENOUGH_SAMPLES,
	VERDICT_OUT_OF_TIME,
	VERDICT_COUNT_REACHED,
	VERDICT_UNSUPPORTED,
	VERDICT_KINDS,
};

/*
 * Starts out zeroed. All the processes of a session map the same one, so no count needs a message.
 */
struct filter_counts {
	_Atomic uint64_t verdicts[VERDICT_KINDS];
	/* Not included, where a range of another thread would have included it. */
	_Atomic uint64_t missed_by_thread;
	_Atomic uint64_t seen;
	_Atomic uint64_t matched;
	_Atomic int64_t deadline_ns;
	/* An agent has seen the deadline pass. */
	atomic_bool ran_out_of_time;
	struct {
		_Atomic uint64_t key;
		_Atomic uint64_t count;
	} tallies[FILTER_TALLY_SLOTS];
};

struct launch_filter {
	const Acu__Filter *rules;
	struct filter_counts *counts;
	struct pattern *kernel_name;
	struct pattern *id_name;
	struct pattern *invocation;
	struct pattern *operator_name;
	struct pattern *module;
};

struct launch_facts {
	const Acu__NameVerdict *name;
	bool is_on_other_device;
	/* VERDICT_ACCEPTED, VERDICT_NOT_INCLUDED or VERDICT_EXCLUDED. */
	enum verdict by_ranges;
	uint64_t context;
	uint64_t stream;
	/* Three numbers each, or NULL. */
	const uint64_t *grid;
	const uint64_t *block;
	/* Tells shapes apart where those two are unknown. */
	uint64_t thread_count;
	/* By variant_registers(). */
	uint32_t registers;
	/* NULL if unknown. Only launch_filter_reads_callers() needs it. */
	const Acu__Caller *caller;
};

/* How much of struct filter_counts these rules ever touch. */
size_t launch_filter_counts_bytes(const Acu__Filter *rules);

/* Returns the option whose expression is malformed, or NULL. Call launch_filter_finish() anyway. */
const char *launch_filter_init(struct launch_filter *filter, const Acu__Filter *rules,
			       struct filter_counts *counts, char error[PATTERN_ERROR_BYTES]);
void launch_filter_finish(struct launch_filter *filter);

/* False if an expression was too costly for this name, which then does not match it. */
bool launch_filter_judge_name(const struct launch_filter *filter, const Acu__Function *function,
			      Acu__NameVerdict *verdict);

enum verdict launch_filter_judge_ranges(const Acu__Filter *rules, Acu__Range *const *ranges,
					size_t count);

bool launch_filter_reads_callers(const Acu__Filter *rules);

/* `caller` may be NULL. */
bool launch_filter_has_caller(const struct launch_filter *filter, const Acu__Caller *caller);

bool launch_filter_has_device(const Acu__Filter *rules, uint32_t index);

/* Counts the launch too. Safe from any thread of any process. */
enum verdict launch_filter_decide(const struct launch_filter *filter,
				  const struct launch_facts *facts);

/* An accepted launch did not happen after all, so another may take its place. */
void launch_filter_take_back(const struct launch_filter *filter);

/* Whether the count or the time is used up, or will be in `ahead_ns`. */
bool launch_filter_is_spent(const struct launch_filter *filter, int64_t ahead_ns);

const char *function_name_in_base(const Acu__Function *function, Acu__Filter__NameBase base);
