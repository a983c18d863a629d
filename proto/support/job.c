#include "proto/support/job.h"

#include <stdio.h>
#include <string.h>

#include "proto/support/hash.h"
#include "proto/support/macros.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/"

/* Each pair names a launch on all of its hosts. The innermost launchers come first. */
static const char *const launch_variables[][2] = {
	{ "TORCHELASTIC_RUN_ID", "MASTER_PORT" },
	{ "PMIX_NAMESPACE", "PMIX_NAMESPACE" },
	{ "SLURM_JOB_ID", "SLURM_STEP_ID" },
};

static bool is_plain(const char *text, size_t max_bytes)
{
	size_t length = strspn(text, PLAIN_CHARACTERS);

	return !text[length] && length <= max_bytes;
}

static char *value_of(char *const *environment, const char *name)
{
	size_t length = strlen(name);

	for (; environment && *environment; environment++)
		if (!strncmp(*environment, name, length) && (*environment)[length] == '=')
			return *environment + length + 1;
	return "";
}

static char *plain_value_of(char *const *environment, const char *name, size_t max_bytes)
{
	char *value = value_of(environment, name);

	return is_plain(value, max_bytes) ? value : "";
}

static uint64_t launch_of(char *const *environment)
{
	for (size_t i = 0; i < COUNT_OF(launch_variables); i++) {
		const char *first = value_of(environment, launch_variables[i][0]);
		const char *second = value_of(environment, launch_variables[i][1]);

		if (*first && *second)
			return hash_text(hash_text(HASH_START + i, first), second);
	}
	return 0;
}

/* Kubernetes makes the pod's name its host name. A manifest can set the other two. */
static void find_pod(struct job *job, char *const *environment)
{
	const char *space = plain_value_of(environment, "POD_NAMESPACE", JOB_POD_MAX_BYTES);
	const char *name = plain_value_of(environment, "POD_NAME", JOB_POD_MAX_BYTES);

	if (!*name && *value_of(environment, "KUBERNETES_SERVICE_HOST"))
		name = plain_value_of(environment, "HOSTNAME", JOB_POD_MAX_BYTES);
	if (*name)
		snprintf(job->pod, sizeof(job->pod), "%s%s%s", space, *space ? "/" : "", name);
}

Acu__Job *job_find(struct job *job, char *const *environment)
{
	*job = (struct job){ .message = ACU__JOB__INIT };
	find_pod(job, environment);
	job->message.pod = job->pod;
	job->message.slurm_job = plain_value_of(environment, "SLURM_JOB_ID", JOB_NUMBER_MAX_BYTES);
	if (*job->message.slurm_job)
		job->message.slurm_step =
			plain_value_of(environment, "SLURM_STEP_ID", JOB_NUMBER_MAX_BYTES);
	job->message.launch = launch_of(environment);
	return job_has_name(&job->message) || job->message.launch ? &job->message : NULL;
}

bool job_is_sound(const Acu__Job *job)
{
	return !job || (is_plain(job->slurm_job, JOB_NUMBER_MAX_BYTES) &&
			is_plain(job->slurm_step, JOB_NUMBER_MAX_BYTES) &&
			is_plain(job->pod, JOB_POD_MAX_BYTES));
}

bool job_has_name(const Acu__Job *job)
{
	return job && (*job->slurm_job || *job->pod);
}
