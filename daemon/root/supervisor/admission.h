/* Which sessions may start, by their number and by memory. The others are refused or queued. */
#pragma once

#include "daemon/base/process.h"
#include "daemon/root/caller.h"
#include "daemon/root/config/config.h"

enum entry_state {
	/* The worker has not said what its connection is for. */
	UNDECLARED,
	QUEUED,
	RUNNING,
	MONITORED,
};

/* Starts out zeroed, but for the first two. */
struct entry {
	const struct caller *caller;
	pid_t worker;
	enum entry_state state;
	/* When it left the queue. */
	int64_t admitted_ns;
	/* Of the worker, which its owner keeps up to date. */
	struct process_memory memory;
	/* What it is expected to take at most while it starts. */
	int64_t reserve_bytes;
	bool is_rank;
	bool serves_host;
	/* Since when this queued rank has had others running, or 0. */
	int64_t awaited_ns;
	bool was_told;
	bool is_refused;
	/* The names of the pools of memory that it draws on. */
	GPtrArray *pools;
};

struct admission {
	const struct config *config;
	/* Of struct entry, oldest first. None is UNDECLARED. */
	GQueue entries;
	/* A private acud has one session, which waits for nothing. */
	bool queues;
	/* Where earlier supervisors list their sessions, or NULL. */
	const char *folder;
};

/* Answers the worker, now or in a later admission_advance(). False if it has refused. */
bool admission_request(struct admission *admission, struct entry *entry,
		       const Acu__Admission *request);

void admission_remove(struct admission *admission, struct entry *entry);

/* Starts the queued sessions for which there is memory. */
void admission_advance(struct admission *admission);

/* A session that must end, as workers have outgrown the setting `why`, or NULL. */
const struct entry *admission_find_excess(const struct admission *admission, const char **why);
