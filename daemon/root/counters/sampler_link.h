/* The supervisor's line to one sampler process, which starts when asked and ends when left idle. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "sampling.pb-c.h"

/* Every request gets one answer, in order, and never during the call that asks. */
typedef void (*sampler_answer_fn)(void *owner, const Acu__SamplingAnswer *answer);
typedef void (*sampler_death_fn)(void *owner, const char *why);

struct sampler_link *sampler_link_create(struct event_base *loop, const char *uuid,
					 sampler_answer_fn on_answer, void *owner);
void sampler_link_destroy(struct sampler_link *link);

void sampler_link_ask(struct sampler_link *link, const Acu__SamplingRequest *request);

/* The same, for the supervisor's own requests. `counters` is NULL, or ends with NULL. */
void sampler_link_order(struct sampler_link *link, Acu__SamplingAction action, char **counters);

/* While it is set, the process does not count as idle. */
void sampler_link_keep(struct sampler_link *link, bool is_kept);

/* Tells of a death while no request is open, which no refusal would. */
void sampler_link_watch(struct sampler_link *link, sampler_death_fn on_idle_death);

/* Kills the process, and refuses every open request with `why`. */
void sampler_link_give_up(struct sampler_link *link, const char *why);
