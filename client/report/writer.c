#include "client/report/writer.h"

#include <errno.h>
#include <unistd.h>

#include "client/base/report_format.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

static bool write_all(int fd, const void *bytes, size_t size, GError **error)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return fail(error, "%s", g_strerror(errno));
		done += MAX(written, 0);
	}
	return true;
}

bool report_write_header(int fd, GError **error)
{
	const struct report_header header = { REPORT_MAGIC, GUINT32_TO_LE(REPORT_VERSION) };

	return write_all(fd, &header, sizeof(header), error);
}

bool report_write_record(int fd, const Acu__Record *record, GError **error)
{
	struct record_header header;
	size_t size;
	g_autofree uint8_t *bytes = message_pack(&record->base, sizeof(header), &size);

	if (!bytes || size > MESSAGE_MAX_BYTES)
		return fail(error, "a record is larger than %lu MiB", MESSAGE_MAX_BYTES >> 20);
	header.body_bytes = GUINT32_TO_LE(size);
	header.body_crc = GUINT32_TO_LE(crc32(0, bytes + sizeof(header), size));
	header.header_crc = GUINT32_TO_LE(record_header_crc(&header));
	memcpy(bytes, &header, sizeof(header));
	return write_all(fd, bytes, sizeof(header) + size, error);
}
