/* BPF programs that follow forks, and that notice who opens a device. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct probes;

/* NULL, with a clause, if the build, the kernel or acud's rights do not allow it. */
struct probes *probes_create(GError **why);
void probes_destroy(struct probes *probes);

/* Every process that a marked one starts from now on has its mark too. */
void probes_mark(struct probes *probes, pid_t pid, uint64_t mark);
bool probes_read_mark(const struct probes *probes, pid_t pid, uint64_t *mark);

/* From now until probes_rest(), every system call on the machine takes a little longer. */
bool probes_follow(struct probes *probes, dev_t device);
void probes_stop_following(struct probes *probes, dev_t device);

/* Does nothing for NULL, or while a device is followed. The next to follow can block for 0.1 s. */
void probes_rest(struct probes *probes);

struct opening {
	dev_t device;
	/* 0 for a process outside acud's pid namespace. */
	pid_t pid;
	uid_t uid;
	/* NULL if it has none. */
	const uint64_t *mark;
	const char *name;
};

/* Takes those since the last call, one for each process and device. False if some were lost. */
bool probes_take_openings(struct probes *probes,
			  void (*take)(void *owner, const struct opening *opening), void *owner);
