/* The framing of a report file, with little-endian numbers; see docs/reference/report-file.md. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

#define REPORT_SUFFIX ".acurep"
#define REPORT_MAGIC "\211ACUREP\n"
#define REPORT_VERSION 1

struct report_header {
	char magic[sizeof(REPORT_MAGIC) - 1];
	uint32_t version;
};

struct record_header {
	uint32_t body_bytes;
	uint32_t body_crc;
	/* Of the two fields above. It lets a reader find the next record after damage. */
	uint32_t header_crc;
};

_Static_assert(sizeof(struct report_header) == 12, "the file layout is fixed");
_Static_assert(sizeof(struct record_header) == 12, "the file layout is fixed");

static inline uint32_t record_header_crc(const struct record_header *header)
{
	return crc32(0, (const Bytef *)header, offsetof(struct record_header, header_crc));
}
