#include "client/report/record_file.h"

#include <errno.h>
#include <unistd.h>

#include "client/base/report_format.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

#define WIRE_TYPE_BITS 3

static bool read_bytes(struct record_reader *reader, void *bytes, size_t size)
{
	if (fread(bytes, 1, size, reader->file) == size)
		return true;
	if (ferror(reader->file))
		reader->error = errno;
	return false;
}

bool record_reader_init(struct record_reader *reader, FILE *file, GError **error)
{
	struct report_header header;

	*reader = (struct record_reader){ .file = file };
	if (!read_bytes(reader, &header, sizeof(header)))
		return fail(error, "%s",
			    reader->error ? g_strerror(reader->error)
					  : "it is too short to be a report");
	if (memcmp(header.magic, REPORT_MAGIC, sizeof(header.magic)))
		return fail(error, "it is not a report of this tool");
	if (GUINT32_FROM_LE(header.version) != REPORT_VERSION)
		return fail(error, "it has format version %u, and this acu reads version %d",
			    GUINT32_FROM_LE(header.version), REPORT_VERSION);
	return true;
}

static bool is_sound(const struct record_header *header)
{
	return GUINT32_FROM_LE(header->body_bytes) <= MESSAGE_MAX_BYTES &&
	       GUINT32_FROM_LE(header->header_crc) == record_header_crc(header);
}

static bool find_header(struct record_reader *reader, struct record_header *header)
{
	char *bytes = (char *)header;

	if (!read_bytes(reader, header, sizeof(*header)))
		return false;
	reader->damaged_count += !is_sound(header);
	while (!is_sound(header)) {
		memmove(bytes, bytes + 1, sizeof(*header) - 1);
		if (!read_bytes(reader, bytes + sizeof(*header) - 1, 1))
			return false;
	}
	return true;
}

/* A record has one field, and the numbers of today's kinds fit in its first byte. */
static bool is_of(const uint8_t *body, size_t size, unsigned kinds)
{
	return kinds == RECORD_KINDS_ALL || (size && kinds >> (*body >> WIRE_TYPE_BITS) & 1);
}

Acu__Record *record_reader_next(struct record_reader *reader, unsigned kinds)
{
	struct record_header header;

	while (find_header(reader, &header)) {
		size_t size = GUINT32_FROM_LE(header.body_bytes);
		g_autofree uint8_t *body = g_malloc(size + 1);
		Acu__Record *record = NULL;

		if (!read_bytes(reader, body, size))
			break;
		if (!is_of(body, size, kinds))
			continue;
		if (crc32(0, body, size) == GUINT32_FROM_LE(header.body_crc))
			record = message_unpack(&acu__record__descriptor, body, size);
		reader->record_bytes = sizeof(header) + size;
		if (record)
			return record;
		reader->damaged_count++;
	}
	return NULL;
}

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

bool record_file_write_header(int fd, GError **error)
{
	const struct report_header header = { REPORT_MAGIC, GUINT32_TO_LE(REPORT_VERSION) };

	return write_all(fd, &header, sizeof(header), error);
}

bool record_file_append(int fd, const Acu__Record *record, GError **error)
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
