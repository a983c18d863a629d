/* Application replay: keeps the first run's launches, and adds to each its passes of later runs. */
#pragma once

#include "daemon/user/passes/merge.h"
#include "daemon/user/session/recorder.h"

#define RUNS_MAX_LAUNCHES 100000

/* `settings` must outlive the result. */
struct runs *runs_create(const Acu__Settings *settings, struct recorder *recorder,
			 struct spill *spill);
void runs_destroy(struct runs *runs);

/* From 0. */
unsigned runs_current(const struct runs *runs);

/* What makes a process the same one in every run. Call once for each; `runs` owns the result. */
struct run_process *runs_identify_process(struct runs *runs, const Acu__Hello *hello);

/* The device's own plan, or that of its fast counters if the current run collects those. */
const struct pass_plan *runs_choose_plan(struct runs *runs, struct device *device);

/* Makes the message of that plan say what the process collects in the current run. */
void runs_adapt_plan(const struct runs *runs, const struct run_process *process,
		     const struct device *device, Acu__DevicePlan *plan);

/* Matches the launch, or keeps a copy of it. `collected` is NULL if it has no counter data. */
void runs_add(struct runs *runs, struct run_process *process, const struct finished_launch *launch,
	      const struct collected *collected);

/* The program has run to its end. Returns how many runs there are to be, and starts the next. */
unsigned runs_advance(struct runs *runs);

/* Records a few of the launches, so that the loop stays alive. False once none is left. */
bool runs_record_some(struct runs *runs);
