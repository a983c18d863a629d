/* The counters of one device: their catalogue, their pass plan and the meaning of their data. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct counter_source {
	const struct counter_operations *operations;
	/* Why a name that describe() does not know is absent. Lives as long as the source. */
	const char *why_unlisted;
	/* The definitions were not written for this catalogue, so it may have other names. */
	bool is_unfamiliar;
};

/* The strings live as long as the source. */
struct counter_description {
	const char *type;
	const char *unit;
	const char *description;
	/* How the value differs from what the name says, or NULL. */
	const char *approximate;
	/* It is counted by instructions that are added to a kernel as it is launched. */
	bool needs_patched_code;
	/* Set by a describe() that fails for a counter which does exist. */
	const char *why_withdrawn;
};

struct pass_plan {
	/* Set beforehand: launches are replayed even if this plan has one pass. */
	bool is_replayed_anyway;
	/* Likewise: work that cannot be replayed gets the first pass, and never another. */
	bool may_end_after_first;
	unsigned passes;
	/* The guard was left out, so that one pass suffices. */
	bool omits_guard;
	/* What the agent programs the hardware with. Lives as long as the source. */
	const uint8_t *configuration;
	size_t configuration_bytes;
	/* The names that were asked for, and any that the source adds. */
	const char *const *names;
	size_t name_count;
	/* acud reads the counters, so the agent needs neither configuration nor names. */
	bool is_device_wide;
	/* Instead: acud samples them beside a trace, and the agent takes no part. */
	bool is_live;
};

struct counter_data {
	const uint8_t *bytes;
	size_t size;
	/* False if the replay stopped early. */
	bool has_all_passes;
};

#define FINGERPRINT_PARTS_MAX 8

/* What tells whether two launches did the same work: the duration first, unused parts zero. */
struct fingerprint {
	double parts[FINGERPRINT_PARTS_MAX];
	/* By how much each may differ in the other launch. */
	double tolerances[FINGERPRINT_PARTS_MAX];
};

/* A counter of a fingerprint, and how far it may differ: by a share, and by an amount. */
struct fingerprint_part {
	const char *name;
	double share;
	double amount;
	/* And by this much for each instruction, as some moves take whichever pipe is free. */
	double per_instruction;
};

static inline double fingerprint_tolerance(const struct fingerprint_part *part, double value,
					   double instructions)
{
	return MAX(part->share * value, part->amount + part->per_instruction * instructions);
}

struct counter_operations {
	/* False unless this full name can be collected. */
	bool (*describe)(struct counter_source *source, const char *name,
			 struct counter_description *description);
	/* Adds the names without their suffixes. The strings live as long as the source. */
	void (*list_stems)(struct counter_source *source, GPtrArray *stems);
	/* Adds the suffixes that a stem takes, each with its dot, likewise. */
	void (*list_suffixes)(struct counter_source *source, const char *stem, GPtrArray *suffixes);
	/*
	 * Called until it succeeds, with names that describe() accepted and that outlive the
	 * source.
	 */
	bool (*plan)(struct counter_source *source, const char **names, size_t count,
		     struct pass_plan *plan, GError **error);
	/*
	 * Optional, after plan() has failed. Withdraws the counters that cannot share a plan with
	 * most of the others. False if that is not the trouble.
	 */
	bool (*withdraw_conflicts)(struct counter_source *source);
	/* One value for each planned name, NaN where the data has none. */
	bool (*evaluate)(struct counter_source *source, const struct counter_data *data,
			 size_t launch, double *values);
	/*
	 * With evaluate(). True only if the first pass proves that the launch touched no host
	 * memory.
	 */
	bool (*spared_host_memory)(struct counter_source *source, const struct counter_data *data,
				   size_t launch);
	/*
	 * Optional, after plan(). These plan just the counter behind spared_host_memory(), and just
	 * the names that cost a launch next to nothing. The latter is false unless that saves time
	 * and the chip can take fingerprints.
	 */
	bool (*plan_guard)(struct counter_source *source, struct pass_plan *plan);
	bool (*plan_fast)(struct counter_source *source, struct pass_plan *plan);
	/* With plan_fast(). Like evaluate(), with NaN for the slow names. */
	bool (*evaluate_fast)(struct counter_source *source, const struct counter_data *data,
			      size_t launch, double *values, struct fingerprint *fingerprint);
	/* With evaluate(). NULL if merge() can be used. The reason lives as long as the source. */
	const char *(*why_no_merging)(struct counter_source *source);
	/* Adds a launch's passes to `merged`, which starts out empty and holds only that launch. */
	bool (*merge)(struct counter_source *source, GByteArray *merged,
		      const struct counter_data *data, size_t launch);

	/* Instead of evaluate(), where the worker reads the counters of a process itself. */
	void *(*attach)(struct counter_source *source, pid_t pid);
	void (*begin_launch)(void *attachment, pid_t waiting_thread);
	void (*end_launch)(void *attachment, double *values);
	void (*detach)(void *attachment);

	void (*destroy)(struct counter_source *source);
};
