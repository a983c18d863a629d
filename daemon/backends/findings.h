/* What the checks of --doctor share. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "doctor.pb-c.h"
#include "proto/channel.h"
#include "proto/support/macros.h"

struct examination {
	struct event_base *loop;
	struct channel *client;
	Acu__Diagnosis *diagnosis;
	/* Of struct managed_device. */
	GPtrArray *devices;
	int64_t started_ns;
};

/* The finding leaves at once, since the next check may hang or crash. `fix` may be NULL. */
PRINTF_LIKE(5)
void examination_tell(struct examination *examination, Acu__Finding__Verdict verdict,
		      const char *subject, const char *fix, const char *format, ...);

#define FOUND_FINE(examination, subject, ...) \
	examination_tell(examination, ACU__FINDING__VERDICT__FINE, subject, NULL, __VA_ARGS__)
#define FOUND_NOTE(examination, subject, fix, ...) \
	examination_tell(examination, ACU__FINDING__VERDICT__NOTE, subject, fix, __VA_ARGS__)
#define FOUND_PROBLEM(examination, subject, fix, ...) \
	examination_tell(examination, ACU__FINDING__VERDICT__PROBLEM, subject, fix, __VA_ARGS__)

/* Tells acu that no check was cut short. */
void examination_end(struct examination *examination);

/* Whether another slow check can begin, and still end in time. */
bool examination_has_time(const struct examination *examination);

/* NULL if no management library knows it. */
const struct managed_device *examination_find_device(const struct examination *examination,
						     const char *uuid);

/* "name (pid), ..." for g_free(), of a list of pid_t. A long list is cut. */
char *examination_name_processes(const GArray *pids);
