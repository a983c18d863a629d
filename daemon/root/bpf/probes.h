/* BPF programs that follow forks, and that notice who opens a device. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tracer;

/* NULL, with a clause, if the build, the kernel or acud's rights do not allow it. */
struct tracer *tracer_create(GError **why);
void tracer_destroy(struct tracer *tracer);

/* Every process that a marked one starts from now on has its mark too. */
void tracer_mark(struct tracer *tracer, pid_t pid, uint64_t mark);
bool tracer_read_mark(const struct tracer *tracer, pid_t pid, uint64_t *mark);

/* From now until tracer_rest(), every system call on the machine takes a little longer. */
bool tracer_follow(struct tracer *tracer, dev_t device);
void tracer_stop_following(struct tracer *tracer, dev_t device);

/* Does nothing while a device is followed. Following one just after this can block for 0.1 s. */
void tracer_rest(struct tracer *tracer);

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
bool tracer_take_openings(struct tracer *tracer,
			  void (*take)(void *owner, const struct opening *opening), void *owner);
