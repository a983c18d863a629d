/* Takes the place of probes.c in a build without BPF. With no probes, the rest does nothing. */
#include "daemon/root/bpf/probes.h"

#include "proto/support/failure.h"

struct probes *probes_create(GError **why)
{
	failure_set(why, "acud was built without BPF, which takes libbpf, clang and bpftool");
	return NULL;
}

void probes_destroy(struct probes *probes)
{
	(void)probes;
}

void probes_mark(struct probes *probes, pid_t pid, uint64_t mark)
{
	(void)probes, (void)pid, (void)mark;
}

bool probes_read_mark(const struct probes *probes, pid_t pid, uint64_t *mark)
{
	(void)probes, (void)pid, (void)mark;
	return false;
}

bool probes_follow(struct probes *probes, dev_t device)
{
	(void)probes, (void)device;
	return false;
}

void probes_stop_following(struct probes *probes, dev_t device)
{
	(void)probes, (void)device;
}

void probes_rest(struct probes *probes)
{
	(void)probes;
}

bool probes_take_openings(struct probes *probes,
			  void (*take)(void *owner, const struct opening *opening), void *owner)
{
	(void)probes, (void)take, (void)owner;
	return false;
}
