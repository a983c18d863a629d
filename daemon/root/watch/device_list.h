/* A lookout for each device, and the tracer that helps them. */
#pragma once

#include "daemon/root/watch/occupancy.h"

struct survey {
	struct lineage *lineage;
	/* NULL until survey_start_tracer(), and after it if `why_no_tracer`. */
	struct tracer *tracer;
	GError *why_no_tracer;
	/* Of struct managed_device and of struct lookout. NULL while nobody needs them. */
	GPtrArray *devices;
	GPtrArray *lookouts;
};

void survey_init(struct survey *survey);
void survey_finish(struct survey *survey);

/* Tries once. Loading takes longer than a short session, so it waits until it is of use. */
void survey_start_tracer(struct survey *survey);

/* These open the devices if need be. survey_find() returns NULL for an unknown one. */
const GPtrArray *survey_lookouts(struct survey *survey);
struct lookout *survey_find(struct survey *survey, const char *uuid);

/* Lets go of the driver unless a device is followed, so that it can be unloaded or reset. */
void survey_rest(struct survey *survey);

/* Calls nest. Without a tracer or a node, `lookout->followed` stays 0. */
void survey_follow(struct survey *survey, struct lookout *lookout);
void survey_stop_following(struct survey *survey, struct lookout *lookout);

/* Hands the tracer's openings to the lookouts. False if no device is followed. */
bool survey_collect_openers(struct survey *survey);
