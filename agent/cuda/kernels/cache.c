#include "agent/cuda/kernels/cache.h"

#include "agent/cuda/kernels/hash.h"
#include "agent/cuda/program/program.h"
#include "agent/link/link.h"

/* The cache does not always replace its oldest line, so once its size would not do. */
#define EVICTION_FACTOR 3
#define JOBS_MAX 128
#define TABLE_BYTES (JOBS_MAX * sizeof(struct hash_job))

static size_t job_count(const struct context *context)
{
	size_t count = context->device->cache_bytes * EVICTION_FACTOR / HASH_JOB_BYTES + 1;

	return count < JOBS_MAX ? count : JOBS_MAX;
}

/* A job table, followed by the memory that displaces the program's. */
static bool has_buffer(struct context *context)
{
	return context->eviction_buffer ||
	       !api.cuMemAlloc(&context->eviction_buffer,
			       TABLE_BYTES + job_count(context) * HASH_JOB_BYTES);
}

bool cache_evict(struct context *context)
{
	struct hash_job jobs[JOBS_MAX];

	if (!has_buffer(context))
		return false;
	for (size_t i = 0; i < job_count(context); i++)
		jobs[i] = (struct hash_job){ context->eviction_buffer + TABLE_BYTES +
						     i * HASH_JOB_BYTES,
					     .size = HASH_JOB_BYTES };
	return hash_run(context, context->eviction_buffer, jobs, job_count(context));
}

void cache_evict_if_asked(struct context *context, CUstream stream)
{
	if (!context->program->settings->flush_caches)
		return;
	if (!api.has_memory || !context->device->cache_bytes)
		link_note_warm_caches("the driver does not tell their size, or cannot fill memory");
	else if (!has_buffer(context) ||
		 api.cuMemsetD8Async(context->eviction_buffer + TABLE_BYTES, 0,
				     job_count(context) * HASH_JOB_BYTES, stream))
		link_note_warm_caches("the device had no memory to spare for that");
}

void cache_release(struct context *context)
{
	if (context->eviction_buffer)
		api.cuMemFree(context->eviction_buffer);
	context->eviction_buffer = 0;
}
