#include "client/report/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/report/format.h"
#include "client/report/writer.h"
#include "proto/support/failure.h"

static bool open_nameless(struct destination *destination, GError **error)
{
	destination->fd = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (destination->fd < 0)
		destination->fd = memfd_create("acu-report", MFD_CLOEXEC);
	return destination->fd >= 0 ||
	       fail(error, "Cannot make a temporary report: %s.", g_strerror(errno));
}

bool destination_open(struct destination *destination, const char *name, bool may_overwrite,
		      GError **error)
{
	*destination = (struct destination){ .fd = -1 };
	if (!name)
		return open_nameless(destination, error);
	if (g_str_has_suffix(name, "/"))
		return fail(error, "The report's name %s is a folder; add a file name.", name);

	const char *path = destination->path =
		g_strconcat(name, g_str_has_suffix(name, REPORT_SUFFIX) ? "" : REPORT_SUFFIX, NULL);
	destination->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	destination->is_new = destination->fd >= 0;
	if (!destination->is_new && errno == EEXIST) {
		if (!may_overwrite)
			return fail(error, "The report %s already exists. Use -f to replace it.",
				    path);
		destination->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	}
	if (destination->fd < 0)
		return fail(error, "Cannot write the report %s: %s.", path, g_strerror(errno));
	if (flock(destination->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		destination->is_new = false;
		return fail(error, "Another acu is writing the report %s.", path);
	}
	return true;
}

bool destination_begin(struct destination *destination, GError **error)
{
	/* Pipes and devices cannot be truncated, and need not be. */
	if (ftruncate(destination->fd, 0) && errno != EINVAL)
		return fail(error, "%s", g_strerror(errno));
	return report_write_header(destination->fd, error);
}

void destination_abandon(struct destination *destination)
{
	if (destination->is_new)
		unlink(destination->path);
}

void destination_finish(struct destination *destination)
{
	if (destination->fd >= 0)
		close(destination->fd);
	g_free(destination->path);
}

const char *destination_name(const struct destination *destination)
{
	return destination->path ? destination->path : "in the temporary folder";
}
