/* A nameless file for what does not fit in memory. It is made only once it is needed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct scratch {
	int fd;
	const char *place;
	/* With what is still in `pending`. It is where the next bytes go. */
	uint64_t size;
	GByteArray *pending;
	/* The errno of the first failure, after which nothing more is read or written. */
	int error;
};

void scratch_init(struct scratch *scratch);
void scratch_finish(struct scratch *scratch);

void scratch_append(struct scratch *scratch, const void *bytes, size_t size);
bool scratch_read(struct scratch *scratch, uint64_t offset, void *bytes, size_t size);

/* False if anything has failed. */
bool scratch_check(const struct scratch *scratch, GError **error);
