/* Takes the place of tracer.c in a build without BPF. With no tracer, the rest is never called. */
#include "daemon/root/bpf/probes.h"

#include "proto/support/failure.h"

struct tracer *tracer_create(GError **why)
{
	failure_set(why, "acud was built without BPF, which takes libbpf, clang and bpftool");
	return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
	(void)tracer;
}

void tracer_mark(struct tracer *tracer, pid_t pid, uint64_t mark)
{
	(void)tracer, (void)pid, (void)mark;
}

bool tracer_read_mark(const struct tracer *tracer, pid_t pid, uint64_t *mark)
{
	(void)tracer, (void)pid, (void)mark;
	return false;
}

bool tracer_follow(struct tracer *tracer, dev_t device)
{
	(void)tracer, (void)device;
	return false;
}

void tracer_stop_following(struct tracer *tracer, dev_t device)
{
	(void)tracer, (void)device;
}

void tracer_rest(struct tracer *tracer)
{
	(void)tracer;
}

bool tracer_take_openings(struct tracer *tracer,
			  void (*take)(void *owner, const struct opening *opening), void *owner)
{
	(void)tracer, (void)take, (void)owner;
	return false;
}
