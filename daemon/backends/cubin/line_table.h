/*
 * The DWARF line table of a GPU binary. libdw would mix its functions up: each starts at address 0,
 * told apart only by a relocation, and numbers the rows of its inlined calls from its own start.
 */
#pragma once

#include "daemon/backends/cubin/binary.h"

struct line_file {
	char *path;
	/* 0 if unknown. */
	uint64_t size;
};

/* It holds up to the address of the next. */
struct line_row {
	uint64_t address;
	/* NULL if the table is damaged, and in a sequence's last row. */
	const struct line_file *file;
	uint32_t line;
	/* Of inlined code: the earlier row that calls it, from 1. Otherwise 0. */
	uint32_t caller;
};

/* The rows of a stretch of one section, and one more at its end. */
struct line_sequence {
	size_t section;
	const struct line_row *rows;
	size_t row_count;
};

/* The sequence, and its files, last only for the call. */
typedef void line_visitor(const struct line_sequence *sequence, void *data);

/* Stops at damage. Returns false if it has met any. */
bool line_table_read(const struct binary *binary, line_visitor *visit, void *data);
