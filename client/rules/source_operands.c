#include "client/rules/source_operands.h"

#include <math.h>

enum origin {
	FROM_COUNTS,
	FROM_ACCESSES,
	FROM_SAMPLES,
};

#define OPERAND(field, origin)                                                            \
	{                                                                                 \
		SOURCE_OPERAND_PREFIX #field, offsetof(struct code_counts, field), origin \
	}

static const struct operand {
	const char *stem;
	size_t offset;
	enum origin origin;
} operands[] = {
	OPERAND(executed, FROM_COUNTS),
	OPERAND(thread_executed, FROM_COUNTS),
	OPERAND(global_sectors, FROM_ACCESSES),
	OPERAND(ideal_global_sectors, FROM_ACCESSES),
	OPERAND(shared_wavefronts, FROM_ACCESSES),
	OPERAND(ideal_shared_wavefronts, FROM_ACCESSES),
	OPERAND(samples, FROM_SAMPLES),
	OPERAND(not_issued_samples, FROM_SAMPLES),
};

static const struct operand *find(const char *name)
{
	size_t length = strcspn(name, ".");

	for (size_t i = 0; i < G_N_ELEMENTS(operands); i++)
		if (!strncmp(operands[i].stem, name, length) && !operands[i].stem[length])
			return &operands[i];
	return NULL;
}

bool source_operand_is_known(const char *name)
{
	return find(name) != NULL;
}

void source_operand_add_stems(GHashTable *names)
{
	for (size_t i = 0; i < G_N_ELEMENTS(operands); i++)
		g_hash_table_add(names, g_strdup(operands[i].stem));
}

static bool is_measured(const struct operand *operand, const struct listing *listing)
{
	if (operand->origin == FROM_SAMPLES)
		return !listing->why_no_samples;
	return !(operand->origin == FROM_COUNTS ? listing->why_no_counts
						: listing->why_no_accesses);
}

static double count_of(const struct operand *operand, const struct code_counts *counts)
{
	return (double)G_STRUCT_MEMBER(uint64_t, counts, operand->offset);
}

/* `part` is a stall reason for samples, and an opcode for the rest. */
static double part_of(const struct operand *operand, const char *part,
		      const struct instruction *instruction)
{
	struct code_counts counts = { 0 };

	if (operand->origin != FROM_SAMPLES)
		return g_str_equal(instruction->opcode, part)
			       ? count_of(operand, &instruction->counts)
			       : 0;
	for (size_t i = 0; i < instruction->stall_count; i++) {
		const struct stall_count *stall = &instruction->stalls[i];

		if (g_str_equal(stall->reason, part)) {
			counts.samples += stall->samples;
			counts.not_issued_samples += stall->not_issued_samples;
		}
	}
	return count_of(operand, &counts);
}

double source_operand_sum(const char *name, const struct listing *listing,
			  const GPtrArray *instructions)
{
	const struct operand *operand = find(name);
	const char *dot = strchr(name, '.');
	size_t count = instructions ? instructions->len : listing->instruction_count;
	double sum = 0;

	if (!operand || !is_measured(operand, listing) ||
	    (dot && operand->origin != FROM_SAMPLES && listing->why_no_assembly))
		return NAN;
	if (!dot && !instructions)
		return count_of(operand, &listing->total);
	for (size_t i = 0; i < count; i++) {
		const struct instruction *instruction =
			instructions ? instructions->pdata[i] : &listing->instructions[i];

		sum += dot ? part_of(operand, dot + 1, instruction)
			   : count_of(operand, &instruction->counts);
	}
	return sum;
}
