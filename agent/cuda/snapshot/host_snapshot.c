#include "agent/cuda/snapshot/host_snapshot.h"

#include "agent/cuda/kernels/byte_restore.h"

#define COPIES 3
#define SURPRISES_MAX 64

static const char no_room[] =
	"not replayed, as there is no room to save its pinned or managed memory";
static const char gpu_failed[] =
	"not replayed, as the GPU could not save its pinned or managed memory";

static struct {
	struct context *context;
	/* One for each region. */
	VECTOR(struct patch_job) jobs;
} mirror;

static CUdeviceptr surprises[SURPRISES_MAX];
static size_t surprise_count;

void mirror_remember(CUdeviceptr address)
{
	const struct region *region = memory_find(address);

	if (region &&
	    (!surprise_count || surprises[(surprise_count - 1) % SURPRISES_MAX] != region->start))
		surprises[surprise_count++ % SURPRISES_MAX] = region->start;
}

bool mirror_is_in_use(void)
{
	return mirror.jobs.count > 0;
}

bool mirror_covers(const struct region *region)
{
	for (size_t i = 0; i < mirror.jobs.count; i++)
		if (mirror.jobs.items[i].live == region->start)
			return true;
	return false;
}

static bool cover(CUdeviceptr address, size_t *budget)
{
	const struct region *region = memory_find(address);
	CUdeviceptr copies;

	if (!region || !memory_is_the_hosts(region) || region->is_exported ||
	    !memory_is_visible(region, mirror.context) || mirror_covers(region))
		return true;
	if (region->size > *budget / COPIES || !vector_reserve(&mirror.jobs) ||
	    api.cuMemAlloc(&copies, COPIES * region->size))
		return false;
	*budget -= COPIES * region->size;
	mirror.jobs.items[mirror.jobs.count++] =
		(struct patch_job){ region->start, copies, copies + region->size,
				    copies + 2 * region->size, .size = region->size };
	return true;
}

const char *mirror_open(struct context *context, const struct step *step, size_t *budget)
{
	mirror.context = context;
	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++)
		for (size_t i = 0; i < step_word_count(part); i++)
			if (!cover(step_word(part, i), budget))
				return no_room;
	/* What does not fit is hashed instead, and may well be left alone. */
	for (size_t i = 0; i < SURPRISES_MAX; i++)
		cover(surprises[i], budget);
	return NULL;
}

static bool copy_live(const struct patch_job *job, CUdeviceptr to)
{
	return !api.cuMemcpyAsync(to, job->live, job->size, mirror.context->stream) &&
	       !api.cuStreamSynchronize(mirror.context->stream);
}

const char *mirror_before_run(void)
{
	for (size_t i = 0; i < mirror.jobs.count; i++)
		if (!copy_live(&mirror.jobs.items[i], mirror.jobs.items[i].before))
			return gpu_failed;
	return NULL;
}

const char *mirror_after_run(void)
{
	if (!mirror.jobs.count)
		return NULL;
	if (api.cuCtxSynchronize())
		return gpu_failed;
	for (size_t i = 0; i < mirror.jobs.count; i++)
		if (!copy_live(&mirror.jobs.items[i], mirror.jobs.items[i].after))
			return gpu_failed;
	return NULL;
}

/*
 * A replay that repeated every change of the program's run is taken to have made no other, so the
 * rest are the host's and stay. One that did not may have written anywhere.
 */
static bool patch_all(bool is_rewind)
{
	bool is_patched = true;

	for (size_t i = 0; i < mirror.jobs.count; i++) {
		struct patch_job job = mirror.jobs.items[i];
		bool is_compared = copy_live(&job, job.now) && patch_run(mirror.context, &job);

		job.target = is_rewind ? job.before : job.after;
		is_patched &= is_compared && patch_run(mirror.context, &job);
	}
	return is_patched;
}

bool mirror_rewind(void)
{
	return patch_all(true);
}

bool mirror_restore(void)
{
	return patch_all(false);
}

void mirror_close(void)
{
	while (mirror.jobs.count)
		api.cuMemFree(mirror.jobs.items[--mirror.jobs.count].before);
}
