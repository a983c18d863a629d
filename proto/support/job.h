/* The Slurm job and step, the Kubernetes pod and the launch that a process belongs to. */
#pragma once

#include <stdbool.h>

#include "job.pb-c.h"

#define JOB_NUMBER_MAX_BYTES 16
#define JOB_POD_MAX_BYTES 320

struct job {
	Acu__Job message;
	char pod[JOB_POD_MAX_BYTES + 1];
};

/* Returns the message, which points into `job` and `environment`, or NULL outside any. */
Acu__Job *job_find(struct job *job, char *const *environment);

/* Whether each field is short and plain, as job_find() makes them. NULL is sound. */
bool job_is_sound(const Acu__Job *job);

/* Whether it has a Slurm job or a pod. It may be NULL. */
bool job_has_name(const Acu__Job *job);
