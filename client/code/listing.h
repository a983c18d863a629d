/* What one launch did at each instruction, joined with the assembly and the source line. */
#pragma once

#include "client/code/owner.h"
#include "client/report/report.h"

#define OPCODE_MAX_BYTES 24

/* A group means something only if the listing does not say why it is absent. */
struct code_counts {
	uint64_t executed;
	uint64_t thread_executed;

	uint64_t global_sectors;
	uint64_t ideal_global_sectors;
	uint64_t shared_wavefronts;
	uint64_t ideal_shared_wavefronts;

	uint64_t samples;
	uint64_t not_issued_samples;
};

struct stall_count {
	/* "long_scoreboard" */
	const char *reason;
	uint64_t samples;
	uint64_t not_issued_samples;
};

struct listed_function {
	const Acu__Function *record;
	uint32_t binary;
	uint32_t id;
	/* NULL if the report lacks it. */
	const Acu__Code *code;
	/* Its part of the listing's instructions. */
	size_t first;
	size_t count;
};

struct instruction {
	const struct listed_function *function;
	uint32_t offset;
	/* NULL and 0 if unknown. */
	uint32_t line;
	const struct source_file *file;
	/* NULL and "" if unknown. The opcode has no modifiers: "LDG". */
	const char *assembly;
	char opcode[OPCODE_MAX_BYTES];
	struct code_counts counts;
	const struct stall_count *stalls;
	size_t stall_count;
};

/* Valid as long as the view. */
struct listing {
	struct listed_function *functions;
	size_t function_count;
	/* By function, then by offset. */
	struct instruction *instructions;
	size_t instruction_count;
	struct code_counts total;
	struct owner owner;

	/* Clauses, or NULL for what is there. */
	const char *why_no_counts;
	const char *why_no_accesses;
	const char *why_no_samples;
	/* Of the first function that lacks it. */
	const char *why_no_assembly;
	/* Only if no function has any. */
	const char *why_no_lines;
	uint32_t interval_cycles;
	uint64_t dropped_samples;

	struct stall_count *stall_storage;
};

enum listing_extent {
	/* The instructions that were executed or sampled. */
	LISTING_ACTIVE,
	/* The others too, up to a million. */
	LISTING_WHOLE,
};

/* Never NULL: a kernel without source counters has an empty listing that says why. */
struct listing *listing_create(const struct kernel_view *view, enum listing_extent extent);
void listing_destroy(struct listing *listing);

/* For g_autoptr(). */
typedef struct listing Listing;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_destroy)

/* `why_no_samples`, or why sampling that worked gave none, or NULL if there are some. */
const char *listing_why_unsampled(const struct listing *listing);

/* Sets the assembly, opcode, file and line of one that has only its function and offset. */
void instruction_describe(struct instruction *instruction, struct code_store *store);

/* How many instructions the record describes. */
size_t code_length(const Acu__Code *code);

/* A listing's sums follow. Each is for g_array_unref(), and valid as long as the listing. */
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
GArray *listing_by_line(const struct listing *listing);

/* The same, and then each instruction that has no line as a place of its own. */
GArray *listing_by_place(const struct listing *listing);
/* Of struct opcode_total, the most executed first. It leaves out those that have no assembly. */
GArray *listing_by_opcode(const struct listing *listing);

/* Of struct stall_count, the most samples first. "selected", which is no stall, is among them. */
GArray *listing_by_stall(const struct listing *listing);

/* The same for one instruction. */
GArray *instruction_stalls(const struct instruction *instruction);

/* "k.cu:12" with the file's base name, or else "kernel+0x1a0". For g_free(). */
char *instruction_location(const struct instruction *instruction);
