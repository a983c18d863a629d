/* What the checks of --doctor share. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "daemon/base/helper.h"
#include "doctor.pb-c.h"
#include "proto/support/macros.h"

struct findings {
	struct helper *helper;
	Acu__Diagnosis *diagnosis;
	/* Of struct managed_device. */
	GPtrArray *devices;
	int64_t started_ns;
};

/* The finding leaves at once, since the next check may hang or crash. `fix` may be NULL. */
PRINTF_LIKE(5)
void findings_add(struct findings *findings, Acu__Finding__Verdict verdict, const char *subject,
		  const char *fix, const char *format, ...);

#define FOUND_FINE(findings, subject, ...) \
	findings_add(findings, ACU__FINDING__VERDICT__FINE, subject, NULL, __VA_ARGS__)
#define FOUND_NOTE(findings, subject, fix, ...) \
	findings_add(findings, ACU__FINDING__VERDICT__NOTE, subject, fix, __VA_ARGS__)
#define FOUND_PROBLEM(findings, subject, fix, ...) \
	findings_add(findings, ACU__FINDING__VERDICT__PROBLEM, subject, fix, __VA_ARGS__)

/* Whether another slow check can begin, and still end in time. */
bool findings_has_time(const struct findings *findings);

/* "name (pid), ..." for g_free(), of a list of pid_t. A long list is cut. */
char *findings_name_processes(const GArray *pids);
