/* A worker as a child of the supervisor, with its session folder. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct worker_process {
	GPid pid;
	/* The supervisor's end of their socket pair, for the caller to take over. */
	int fd;
	char *folder;
};

/*
 * With a `parent` for its folder, the worker becomes the user behind `client_fd`. It has the
 * supervisor's environment, and nothing of that user's.
 */
bool worker_process_start(struct worker_process *worker, int client_fd, const char *parent,
			  uid_t user, GError **error);

/* Once it has been reaped. */
void worker_process_finish(struct worker_process *worker);

/* What it holds in memory beyond mapped files, which workers share. 0 if unknown. */
size_t worker_process_resident_bytes(const struct worker_process *worker);
