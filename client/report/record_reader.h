/* Yields the whole records of a report, stepping over damage. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#include "report.pb-c.h"

struct record_reader {
	FILE *file;
	/* Stretches that failed their checksum or could not be decoded. */
	unsigned damaged_count;
	/* The errno of a failed read, or 0. */
	int error;
};

/* Checks the file's header. The error does not repeat the file's name. */
bool record_reader_init(struct record_reader *reader, FILE *file, GError **error);

/* For message_free(). NULL at the end. */
Acu__Record *record_reader_next(struct record_reader *reader);
