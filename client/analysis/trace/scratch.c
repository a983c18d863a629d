#include "client/analysis/trace/scratch.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/failure.h"
#include "proto/support/temporary.h"

#define PENDING_MAX_BYTES (256 << 10)

void scratch_init(struct scratch *scratch)
{
	*scratch = (struct scratch){ .fd = -1, .pending = g_byte_array_new() };
}

void scratch_finish(struct scratch *scratch)
{
	if (scratch->fd >= 0)
		close(scratch->fd);
	g_byte_array_unref(scratch->pending);
}

static void flush(struct scratch *scratch)
{
	GByteArray *pending = scratch->pending;

	if (scratch->fd < 0 && !scratch->error &&
	    (scratch->fd = temporary_file(&scratch->place)) < 0)
		scratch->error = errno;
	for (size_t done = 0; done < pending->len && !scratch->error;) {
		ssize_t written = write(scratch->fd, pending->data + done, pending->len - done);

		if (written < 0 && errno != EINTR)
			scratch->error = errno;
		done += MAX(written, 0);
	}
	g_byte_array_set_size(pending, 0);
}

void scratch_append(struct scratch *scratch, const void *bytes, size_t size)
{
	g_byte_array_append(scratch->pending, bytes, size);
	scratch->size += size;
	if (scratch->pending->len >= PENDING_MAX_BYTES)
		flush(scratch);
}

bool scratch_read(struct scratch *scratch, uint64_t offset, void *bytes, size_t size)
{
	uint64_t written = scratch->size - scratch->pending->len;

	if (offset < written && offset + size > written)
		flush(scratch);
	if (scratch->error)
		return false;
	if (offset >= written) {
		memcpy(bytes, scratch->pending->data + (offset - written), size);
		return true;
	}

	ssize_t got = pread(scratch->fd, bytes, size, (off_t)offset);
	if (got != (ssize_t)size)
		scratch->error = got < 0 ? errno : EIO;
	return !scratch->error;
}

bool scratch_check(const struct scratch *scratch, GError **error)
{
	return !scratch->error ||
	       fail(error, "Cannot sort the trace in a temporary file in %s: %s. Set TMPDIR.",
		    scratch->place, g_strerror(scratch->error));
}
