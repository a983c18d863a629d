/* Puts the events of any number of batches in time order, in bounded memory. */
#pragma once

#include "client/report/trace_reader.h"

/* Further sites are kept in a temporary file, and read back for each of their events. */
#define TRACE_ORDER_SITE_BYTES (16UL << 20)

struct trace_order;

/* Pass SORTER_RUN_LENGTH and TRACE_ORDER_SITE_BYTES. The batches' reader must outlive it. */
struct trace_order *trace_order_create(size_t run_length, size_t site_bytes);
void trace_order_destroy(struct trace_order *order);

/* Not after the first trace_order_next(). */
void trace_order_add(struct trace_order *order, const struct trace_batch *batch);

/*
 * By start, and the longer first, so a range comes before what it encloses. The event's site is
 * valid until the next call. False at the end or on failure.
 */
bool trace_order_next(struct trace_order *order, struct trace_event *event);

/* False if a temporary file has failed. */
bool trace_order_check(const struct trace_order *order, GError **error);
