/* Events in packed columns, up to what one message takes. */
#pragma once

#include "agent/trace/event.h"

/* NULL without memory. */
struct batch *batch_create(void);
void batch_destroy(struct batch *batch);

/* The memory of a full one. */
extern const size_t batch_bytes;

size_t batch_kernel_count(const struct batch *batch);

/* False if the batch is full. */
bool batch_add(struct batch *batch, const struct trace_event *event);

/* Points `message` at the events, and announces their devices. False if one is unknown. */
bool batch_to_message(struct batch *batch, Acu__TraceBatch *message);
