/* An agent's functions and launches, on their way to the report. */
#pragma once

#include "daemon/user/worker/peer_state.h"

int peer_on_function(struct peer *peer, const Acu__FunctionName *name);

int peer_on_batch(struct peer *peer, const Acu__LaunchBatch *batch);

int peer_on_window_launch(struct peer *peer, const Acu__Launch *launch);

int peer_on_window_launches(struct peer *peer, const uint8_t *bytes, size_t size);

/* From a copy, as a process that was dropped may live on and write to it. */
void peer_take_unsent_launches(struct peer *peer);

int peer_on_source_values(struct peer *peer, const Acu__SourceValues *values);
int peer_on_upcoming_code(struct peer *peer, const Acu__UpcomingCode *code);

int peer_on_process_counters_start(struct peer *peer, const Acu__ProcessCountersStart *start);

int peer_on_process_counters_end(struct peer *peer, const Acu__Launch *launch);

GTree *peer_create_begun_launches(void);

/* Records those that never got a result. */
void peer_finish_begun_launches(struct peer *peer);
