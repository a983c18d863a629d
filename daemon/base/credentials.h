/* A user, such as the one that the kernel recorded at the other end of a socket. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct credentials {
	uid_t uid;
	gid_t gid;
	/* 0 if the process is outside our pid namespace. */
	pid_t pid;
	gid_t *groups;
	size_t group_count;
};

/* Call credentials_finish() in any case. */
bool credentials_of_peer(struct credentials *who, int fd, GError **error);
/* Those of the user nobody, if there is no such account or it is root's. */
void credentials_of_account(struct credentials *who, const char *name);
void credentials_finish(struct credentials *who);

bool credentials_has_group(const struct credentials *who, gid_t group);

/* Makes this process that user's for good, with no capability, and closed to their debuggers. */
bool credentials_assume(const struct credentials *who, GError **error);
