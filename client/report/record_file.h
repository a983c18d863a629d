/* A report as a file of records. The reader yields the whole ones, stepping over damage. */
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
	/* The bytes that the last record takes in the file. */
	size_t record_bytes;
};

/* Checks the file's header. The error does not repeat the file's name. */
bool record_reader_init(struct record_reader *reader, FILE *file, GError **error);

/* For message_free(); NULL at the end. It neither checks nor decodes records of other kinds. */
Acu__Record *record_reader_next(struct record_reader *reader, unsigned kinds);
#define RECORD_KINDS_ALL UINT_MAX
#define RECORD_KIND(KIND) (1U << ACU__RECORD__KIND_##KIND)

/* What these write is in the file when they return. */
bool record_file_write_header(int fd, GError **error);
bool record_file_append(int fd, const Acu__Record *record, GError **error);
