/* Who is at the other end of a socket, as the kernel recorded it when they connected. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct identity {
	uid_t uid;
	gid_t gid;
	/* 0 if the process is outside our pid namespace. */
	pid_t pid;
	gid_t *groups;
	size_t group_count;
};

/* Call identity_finish() in any case. */
bool identity_of_peer(struct identity *identity, int fd, GError **error);
void identity_finish(struct identity *identity);

bool identity_has_group(const struct identity *identity, gid_t group);

/* Makes this process that user's for good, with no capability, and closed to their debuggers. */
bool identity_assume(const struct identity *identity, GError **error);
