/* The metric definitions of all files, by name. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "sections.pb-c.h"

#define BREAKDOWN_PREFIX "breakdown:"

struct definitions {
	/* Of Acu__MetricDefinition, which their files own. */
	GPtrArray *list;
	GHashTable *by_name;
};

void definitions_init(struct definitions *definitions);
void definitions_finish(struct definitions *definitions);

/* A name that is defined already, and differently, gets a notice and keeps its meaning. */
void definitions_add(struct definitions *definitions, const Acu__MetricDefinitions *file,
		     const char *path);

/* Gives a notice for each circle of definitions. */
void definitions_check_cycles(const struct definitions *definitions);

/* Adds to a name list each full name, and each stem under its listed suffixes. */
void definitions_add_names(const struct definitions *definitions, GPtrArray *names);

/* For g_free(): the name that this one stands for, through definitions that only rename. */
char *definitions_origin_of(const struct definitions *definitions, const char *name);

/*
 * Adds the parts of a throughput, by portable or native name, in names of the same kind.
 * False if it has none.
 */
bool definitions_add_breakdown(const struct definitions *definitions, const char *name,
			       GPtrArray *names);
