/* A listing's sums. Each result is for g_array_unref(), and valid as long as the listing. */
#pragma once

#include "client/code/listing.h"

struct line_total {
	const struct source_file *file;
	uint32_t line;
	struct code_counts counts;
	/* Of struct stall_count, the most samples first. */
	GArray *stalls;
	/* Of struct instruction, in the listing's order. Never empty. */
	GPtrArray *instructions;
};

struct opcode_total {
	const char *opcode;
	struct code_counts counts;
};

/* Of struct line_total, by file and then by line. It leaves out instructions that have no line. */
GArray *totals_by_line(const struct listing *listing);

/* Of struct opcode_total, the most executed first. It leaves out those that have no assembly. */
GArray *totals_by_opcode(const struct listing *listing);

/* Of struct stall_count, the most samples first. "selected", which is no stall, is among them. */
GArray *totals_by_stall(const struct listing *listing);

/* The same for one instruction. */
GArray *totals_of_stalls(const struct instruction *instruction);

/* "k.cu:12" with the file's base name, or else "kernel+0x1a0". For g_free(). */
char *instruction_location(const struct instruction *instruction);
