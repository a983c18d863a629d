#include "daemon/root/sampler/trust.h"

#include <glib.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/support/library.h"

/* Whoever owns acud's own file can run code in it anyway. */
static uid_t installer;
static char *offender;

static bool is_safe(const struct stat *status)
{
	bool is_open =
		(status->st_mode & S_IWOTH) || ((status->st_mode & S_IWGRP) && status->st_gid);
	bool is_sticky = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);

	return (!status->st_uid || status->st_uid == installer) &&
	       (!is_open || is_sticky || S_ISLNK(status->st_mode));
}

static bool is_safe_all_the_way(const char *path)
{
	g_autofree char *part = g_strdup(path);
	struct stat status;

	for (char *end = strchr(part, '\0'); end && end != part; end = strrchr(part, '/')) {
		*end = '\0';
		if (lstat(part, &status) || !is_safe(&status)) {
			g_free(offender);
			offender = g_steal_pointer(&part);
			return false;
		}
	}
	return true;
}

/* A bare name goes through the loader's search path, which is the administrator's. */
static bool may_open(const char *path)
{
	if (!strchr(path, '/'))
		return true;

	g_autofree char *real = realpath(path, NULL);
	return real && is_safe_all_the_way(path) && is_safe_all_the_way(real);
}

void trust_only_safe_libraries(void)
{
	struct stat program;

	if (geteuid())
		return;
	if (!stat("/proc/self/exe", &program))
		installer = program.st_uid;
	library_may_open = may_open;
}

const char *trust_last_offender(void)
{
	return offender;
}
