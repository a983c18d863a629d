/* The supervisor's line to one sampler process, which starts when asked and ends when left idle. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "sampling.pb-c.h"

/* Every request gets one answer, in order, and never during the call that asks. */
typedef void (*sampler_answer_fn)(void *owner, const Acu__SamplingAnswer *answer);
/*
 * Optional. Tells of a failure while no request is open, which no refusal would. `why` is NULL if
 * the sampler lives, and the next request will be refused.
 */
typedef void (*sampler_failure_fn)(void *owner, const char *why);

struct sampler_link *sampler_link_create(struct event_base *loop, const char *uuid,
					 sampler_answer_fn on_answer,
					 sampler_failure_fn on_idle_failure, void *owner);
void sampler_link_destroy(struct sampler_link *link);

/* The request is built anew, so that nothing else of a worker's message reaches the sampler. */
void sampler_link_forward(struct sampler_link *link, const Acu__SamplingRequest *given);
void sampler_link_ask(struct sampler_link *link, Acu__SamplingAction action, char **counters,
		      size_t count);

/* While it is set, the process does not count as idle. */
void sampler_link_keep(struct sampler_link *link, bool is_kept);

/* Kills the process, and refuses every open request with `why`. */
void sampler_link_give_up(struct sampler_link *link, const char *why);
