#include "proto/filter/launch_filter.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/filter/range_match.h"
#include "proto/support/clock.h"
#include "proto/support/hash.h"

#define TALLY_PROBES 64

static bool compile_name(const char *name, struct pattern **pattern,
			 char error[PATTERN_ERROR_BYTES])
{
	const char *expression = pattern_expression_of(name);

	return !expression || (*pattern = pattern_compile(expression, false, error));
}

size_t launch_filter_counts_bytes(const Acu__Filter *rules)
{
	bool uses_tallies = rules->samples_per_kernel || rules->n_picks ||
			    (rules->kernel_id && *rules->kernel_id->invocation);

	return uses_tallies ? sizeof(struct filter_counts)
			    : offsetof(struct filter_counts, tallies);
}

const char *launch_filter_init(struct launch_filter *filter, const Acu__Filter *rules,
			       struct filter_counts *counts, char error[PATTERN_ERROR_BYTES])
{
	const Acu__KernelId *id = rules->kernel_id;

	*filter = (struct launch_filter){ .rules = rules, .counts = counts };
	if (!compile_name(rules->kernel_name, &filter->kernel_name, error))
		return "--kernel-name";
	if (id && !compile_name(id->name, &filter->id_name, error))
		return "the name in --kernel-id";
	if (id && *id->invocation &&
	    !(filter->invocation = pattern_compile(id->invocation, true, error)))
		return "the invocation in --kernel-id";
	if (!compile_name(rules->operator_name, &filter->operator_name, error))
		return "--operator";
	if (!compile_name(rules->module, &filter->module, error))
		return "--module";
	return NULL;
}

void launch_filter_finish(struct launch_filter *filter)
{
	pattern_destroy(filter->kernel_name);
	pattern_destroy(filter->id_name);
	pattern_destroy(filter->invocation);
	pattern_destroy(filter->operator_name);
	pattern_destroy(filter->module);
}

const char *function_name_in_base(const Acu__Function *function, Acu__Filter__NameBase base)
{
	if (base == ACU__FILTER__NAME_BASE__MANGLED)
		return function->mangled;
	return base == ACU__FILTER__NAME_BASE__DEMANGLED ? function->demangled : function->name;
}

/* Demanglers, and people, disagree on where spaces go. */
static bool equal_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static enum pattern_result match_name(const char *wanted, const struct pattern *pattern,
				      const char *name)
{
	if (pattern)
		return pattern_match(pattern, name);
	return !*wanted || equal_but_for_spaces(wanted, name) ? PATTERN_MATCHES : PATTERN_DIFFERS;
}

bool launch_filter_judge_name(const struct launch_filter *filter, const Acu__Function *function,
			      Acu__NameVerdict *verdict)
{
	const Acu__Filter *rules = filter->rules;
	const char *name = function_name_in_base(function, rules->name_base);
	enum pattern_result by_name = match_name(rules->kernel_name, filter->kernel_name, name);
	enum pattern_result by_id =
		match_name(rules->kernel_id ? rules->kernel_id->name : "", filter->id_name, name);

	acu__name_verdict__init(verdict);
	verdict->matches_kernel_name = by_name == PATTERN_MATCHES;
	verdict->matches_kernel_id = by_id == PATTERN_MATCHES;
	verdict->base_key = hash_text(HASH_START, name);
	verdict->symbol_key = hash_text(HASH_START, function->mangled);
	return by_name != PATTERN_TOO_COSTLY && by_id != PATTERN_TOO_COSTLY;
}

enum verdict launch_filter_judge_ranges(const Acu__Filter *rules, Acu__Range *const *ranges,
					size_t count)
{
	if (range_any_matches(rules->excludes, rules->n_excludes, ranges, count))
		return VERDICT_EXCLUDED;
	if (rules->n_includes &&
	    !range_any_matches(rules->includes, rules->n_includes, ranges, count))
		return VERDICT_NOT_INCLUDED;
	return VERDICT_ACCEPTED;
}

/* A plain name may leave out the namespace. `pattern` is NULL for a plain name. */
static bool any_matches(char *const *names, size_t count, const char *wanted,
			const struct pattern *pattern)
{
	for (size_t i = 0; i < count; i++) {
		const char *scope = strstr(names[i], "::");

		if (pattern ? pattern_match(pattern, names[i]) == PATTERN_MATCHES
			    : !strcmp(names[i], wanted) ||
				      (scope && !strcmp(scope + strlen("::"), wanted)))
			return true;
	}
	return false;
}

/* Any operator around the launch counts, and in a backward pass those of the forward call. */
static bool matches_operator(const Acu__Caller *caller, const char *wanted,
			     const struct pattern *pattern)
{
	return any_matches(caller->operators, caller->n_operators, wanted, pattern) ||
	       any_matches(caller->forward_operators, caller->n_forward_operators, wanted, pattern);
}

/* A plain name is any run of whole parts of the path, so it takes in the modules below. */
static bool matches_module(const Acu__Caller *caller, const char *wanted,
			   const struct pattern *pattern)
{
	const char *path = caller->module;
	size_t length = strlen(wanted);

	if (pattern)
		return *path && pattern_match(pattern, path) == PATTERN_MATCHES;
	for (const char *at = path; *at && (at = strstr(at, wanted)); at++)
		if ((at == path || at[-1] == '.') && (!at[length] || at[length] == '.'))
			return true;
	return false;
}

bool launch_filter_reads_callers(const Acu__Filter *rules)
{
	return *rules->operator_name || *rules->module;
}

bool launch_filter_has_caller(const struct launch_filter *filter, const Acu__Caller *caller)
{
	const Acu__Filter *rules = filter->rules;

	if (!caller)
		return !launch_filter_reads_callers(rules);
	return (!*rules->operator_name ||
		matches_operator(caller, rules->operator_name, filter->operator_name)) &&
	       (!*rules->module || matches_module(caller, rules->module, filter->module));
}

bool launch_filter_has_device(const Acu__Filter *rules, uint32_t index)
{
	for (size_t i = 0; i < rules->n_devices; i++)
		if (rules->devices[i] == index)
			return true;
	return !rules->n_devices;
}

/* Returns how often the key has been seen, this time included. */
static uint64_t count_repeat(struct filter_counts *counts, uint64_t key)
{
	key += !key;
	for (uint64_t probe = 0; probe < TALLY_PROBES; probe++) {
		size_t slot = ((key >> 32 ^ key) + probe) % FILTER_TALLY_SLOTS;
		uint64_t found = counts->tallies[slot].key;

		if ((!found &&
		     atomic_compare_exchange_strong(&counts->tallies[slot].key, &found, key)) ||
		    found == key)
			return ++counts->tallies[slot].count;
	}
	return 1;
}

static bool matches_id(const struct launch_filter *filter, const struct launch_facts *facts)
{
	const Acu__KernelId *id = filter->rules->kernel_id;
	char number[sizeof("18446744073709551615")];

	if (!id)
		return true;
	if (!facts->name->matches_kernel_id ||
	    (id->context >= 0 && (uint64_t)id->context != facts->context) ||
	    (id->stream >= 0 && (uint64_t)id->stream != facts->stream))
		return false;
	if (!filter->invocation)
		return true;
	snprintf(number, sizeof(number), "%" PRIu64,
		 count_repeat(filter->counts, facts->name->base_key));
	return pattern_match(filter->invocation, number) == PATTERN_MATCHES;
}

static uint64_t shape_key(const struct launch_facts *facts)
{
	uint64_t key = hash_number(hash_number(facts->name->symbol_key, facts->thread_count),
				   facts->registers);

	for (size_t i = 0; facts->grid && facts->block && i < 3; i++)
		key = hash_number(hash_number(key, facts->grid[i]), facts->block[i]);
	return key;
}

static bool has_extents(const uint64_t *extents, const uint64_t *wanted, size_t wanted_count)
{
	bool is_known = extents && *extents;

	if (!is_known || wanted_count != 3)
		return !is_known && !wanted_count;
	return !memcmp(extents, wanted, 3 * sizeof(*wanted));
}

static bool is_picked(const struct launch_filter *filter, const struct launch_facts *facts)
{
	for (size_t i = 0; i < filter->rules->n_picks; i++) {
		const Acu__Pick *pick = filter->rules->picks[i];

		if (pick->symbol_key != facts->name->symbol_key ||
		    (pick->registers && pick->registers != facts->registers) ||
		    (pick->thread_count && pick->thread_count != facts->thread_count) ||
		    !has_extents(facts->grid, pick->grid, pick->n_grid) ||
		    !has_extents(facts->block, pick->block, pick->n_block))
			continue;

		uint64_t number = count_repeat(filter->counts,
					       hash_number(pick->symbol_key, pick->registers));
		return number > pick->skip && number - pick->skip <= pick->count;
	}
	return !filter->rules->n_picks;
}

static bool is_out_of_time(const struct launch_filter *filter, int64_t ahead_ns)
{
	int64_t deadline = filter->counts->deadline_ns;

	if (!deadline)
		return false;

	int64_t left_ns = deadline - clock_now_ns();
	if (left_ns <= 0)
		filter->counts->ran_out_of_time = true;
	return left_ns <= ahead_ns;
}

static enum verdict claim_place(const struct launch_filter *filter)
{
	const Acu__Filter *rules = filter->rules;
	_Atomic uint64_t *accepted = &filter->counts->verdicts[VERDICT_ACCEPTED];
	uint64_t before = *accepted;

	if (is_out_of_time(filter, 0))
		return VERDICT_OUT_OF_TIME;
	do {
		if (rules->count && before >= rules->count)
			return VERDICT_COUNT_REACHED;
	} while (!atomic_compare_exchange_weak(accepted, &before, before + 1));

	/* The time starts with the first launch, so that loading the program takes none of it. */
	if (!before && rules->time_budget_ms)
		filter->counts->deadline_ns =
			clock_now_ns() + (int64_t)rules->time_budget_ms * NS_PER_MS;
	return VERDICT_ACCEPTED;
}

static enum verdict judge(const struct launch_filter *filter, const struct launch_facts *facts)
{
	const Acu__Filter *rules = filter->rules;
	struct filter_counts *counts = filter->counts;
	/* First, so that an invocation's number does not depend on the other filters. */
	bool has_id = !facts->is_on_other_device && matches_id(filter, facts);

	if (counts->seen < rules->skip_before_match && counts->seen++ < rules->skip_before_match)
		return VERDICT_BEFORE_MATCH;
	if (facts->is_on_other_device)
		return VERDICT_OTHER_DEVICE;
	if (facts->by_ranges != VERDICT_ACCEPTED)
		return facts->by_ranges;
	if (!facts->name->matches_kernel_name)
		return VERDICT_OTHER_NAME;
	if (!has_id)
		return VERDICT_OTHER_ID;
	if (!launch_filter_has_caller(filter, facts->caller))
		return VERDICT_OTHER_CALLER;
	if (!is_picked(filter, facts))
		return VERDICT_NOT_PICKED;
	if (counts->matched < rules->skip && counts->matched++ < rules->skip)
		return VERDICT_SKIPPED;
	if (rules->samples_per_kernel &&
	    count_repeat(counts, shape_key(facts)) > rules->samples_per_kernel)
		return VERDICT_ENOUGH_SAMPLES;
	return claim_place(filter);
}

enum verdict launch_filter_decide(const struct launch_filter *filter,
				  const struct launch_facts *facts)
{
	enum verdict verdict = judge(filter, facts);

	if (verdict != VERDICT_ACCEPTED)
		filter->counts->verdicts[verdict]++;
	return verdict;
}

void launch_filter_take_back(const struct launch_filter *filter)
{
	filter->counts->verdicts[VERDICT_ACCEPTED]--;
}

bool launch_filter_is_spent(const struct launch_filter *filter, int64_t ahead_ns)
{
	return (filter->rules->count &&
		filter->counts->verdicts[VERDICT_ACCEPTED] >= filter->rules->count) ||
	       is_out_of_time(filter, ahead_ns);
}
