/* For --launch-last: holds each process's latest launches of each kernel until the session ends. */
#pragma once

#include <glib.h>

#include "report.pb-c.h"

/* A launch as it goes into the report. */
struct launch_record {
	Acu__Kernel *kernel;
	const Acu__Function *function;
	/* Why it lacks some values, each counted in the session's notes; or NULL. */
	const char *shortfalls[3];
};

struct last_launches *last_launches_create(unsigned count);
void last_launches_destroy(struct last_launches *last);

/* Copies the record. */
void last_launches_add(struct last_launches *last, const struct launch_record *record);

/* Of struct launch_record, in the order in which they came. They are valid until the next call. */
const GList *last_launches_list(const struct last_launches *last);
