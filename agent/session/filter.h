/* The session's choice of launches, as it applies in this process. Safe from any thread. */
#pragma once

#include "agent/session/function.h"
#include "agent/session/launch.h"
#include "proto/filter/launch_filter.h"

/* Call it with every welcome. Tells the worker why, if it fails. */
bool filter_join(const Acu__Welcome *welcome);

/* As the session ends. */
void filter_reset(void);

/* The program has called profiler start or stop. */
void filter_switch(bool is_on);
bool filter_is_on(void);

/* Like filter_is_on(), but counts the launch that is left out. */
bool filter_is_on_for_launch(void);

/* Whether filter_accepts() reads the launch's stream. */
bool filter_needs_stream(void);

/* Counts the launch, and if it is accepted, sets its ranges, and its caller unless it has one. */
bool filter_accepts(const Acu__DevicePlan *plan, const struct function *function,
		    struct launch *launch);

/* Whether its name lets any launch of it in. */
bool filter_may_accept(const struct function *function);

/* An accepted launch did not happen, or cannot be reported. */
void filter_take_back(void);

/* Counts a launch that is left out without being judged. */
void filter_count(enum verdict verdict);

/* Whether the ranges around this thread let its launches in. */
bool filter_includes_thread(void);

/* Whether no launch will be accepted any more, `ahead_ns` from now. */
bool filter_is_spent(int64_t ahead_ns);

/* For a launch that cannot be put to the filters. The report becomes partial. */
void filter_lose_launch(void);
