/* The dispatches that monitored programs have reported, by card, kernel and job. It is bounded. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "monitoring.pb-c.h"

/* Stands for every kernel that has no series of its own. */
#define OTHER_KERNELS "(other)"

struct dispatch_limits {
	/* Of series with a kernel's name. */
	unsigned series;
	unsigned series_per_user;
	/* A series that has not grown for so long may make room for a new one. */
	int64_t idle_ns;
	/* The same for a series of a job. Each job starts its own, and most soon end. */
	int64_t job_idle_ns;
};

struct dispatch_table *dispatch_table_create(struct dispatch_limits limits);
void dispatch_table_destroy(struct dispatch_table *table);

/* False, and nothing is added, if the message breaks the limits of the protocol. `job` may be NULL.
 */
bool dispatch_table_add(struct dispatch_table *table, uid_t user, const Acu__Job *job,
			const Acu__Dispatches *news);

/* Valid until the next addition. */
Acu__Dispatches dispatch_table_totals(const struct dispatch_table *table);

/* The totals outlast a restart in this file, so none is lost between a scrape and the stop. */
void dispatch_table_save(const struct dispatch_table *table, const char *path);

/* Removes the file, so that a crash later on cannot bring back older totals. */
void dispatch_table_restore(struct dispatch_table *table, const char *path);
