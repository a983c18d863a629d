#include "daemon/user/passes/spill.h"

#include <errno.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proto/support/temporary.h"

/* Left free for the program and the report, which may be on the same disk. */
#define DISK_RESERVE_BYTES (256ULL << 20)

struct spill {
	int fd;
	const char *folder;
	uint64_t used_bytes;
	uint64_t max_bytes;
	/* Of struct spill_slot. */
	GArray *vacant;
};

struct spill *spill_create(uint64_t max_bytes)
{
	struct spill *spill = g_new(struct spill, 1);

	*spill = (struct spill){ .fd = -1,
				 .max_bytes = max_bytes,
				 .vacant = g_array_new(false, false, sizeof(struct spill_slot)) };
	return spill;
}

void spill_destroy(struct spill *spill)
{
	if (spill->fd >= 0)
		close(spill->fd);
	g_array_unref(spill->vacant);
	g_free(spill);
}

static const char *explain(const struct spill *spill, const char *cause)
{
	g_autofree char *text = g_strdup_printf(
		"passes could not be kept in %s (%s); choose fewer launches, or set TMPDIR",
		spill->folder, cause);

	return g_intern_string(text);
}

static const char *allocate(struct spill *spill, struct spill_slot *slot, size_t size)
{
	struct statfs disk;

	for (guint i = spill->vacant->len; i--;) {
		if (g_array_index(spill->vacant, struct spill_slot, i).size == size) {
			*slot = g_array_index(spill->vacant, struct spill_slot, i);
			g_array_remove_index_fast(spill->vacant, i);
			return NULL;
		}
	}
	if (spill->fd < 0 && (spill->fd = temporary_file(&spill->folder)) < 0)
		return explain(spill, g_strerror(errno));
	if (size > spill->max_bytes - spill->used_bytes) {
		g_autofree char *text = g_strdup_printf("the passes of earlier launches fill the "
							"limit of %g GiB; choose fewer launches",
							(double)spill->max_bytes / (1 << 30));

		return g_intern_string(text);
	}
	if (!fstatfs(spill->fd, &disk) && disk.f_blocks &&
	    disk.f_bavail * disk.f_bsize < DISK_RESERVE_BYTES + size)
		return explain(spill, "the disk is nearly full");
	*slot = (struct spill_slot){ spill->used_bytes, size };
	spill->used_bytes += size;
	return NULL;
}

const char *spill_write(struct spill *spill, struct spill_slot *slot, const GByteArray *bytes)
{
	if (slot->size != bytes->len)
		spill_release(spill, slot);

	const char *why = slot->size ? NULL : allocate(spill, slot, bytes->len);
	for (size_t done = 0; !why && done < slot->size;) {
		ssize_t written = pwrite(spill->fd, bytes->data + done, slot->size - done,
					 (off_t)(slot->offset + done));

		if (written > 0)
			done += written;
		else
			why = explain(spill, g_strerror(written ? errno : ENOSPC));
	}
	return why;
}

const char *spill_read(const struct spill *spill, const struct spill_slot *slot, GByteArray *bytes)
{
	g_byte_array_set_size(bytes, slot->size);
	for (size_t done = 0; done < slot->size;) {
		ssize_t count = pread(spill->fd, bytes->data + done, slot->size - done,
				      (off_t)(slot->offset + done));

		if (count <= 0)
			return explain(spill, g_strerror(count ? errno : EIO));
		done += count;
	}
	return NULL;
}

void spill_release(struct spill *spill, struct spill_slot *slot)
{
	if (slot->size)
		g_array_append_val(spill->vacant, *slot);
	*slot = (struct spill_slot){ 0 };
}
