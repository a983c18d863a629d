#include "client/rules/scope.h"

#include <math.h>

#include "client/base/notice.h"
#include "client/code/owner.h"
#include "proto/text/expression.h"

#define SOURCE_OPERAND_PREFIX "source__"
#define OWNER_OPERAND_PREFIX "owner__"
#define ANY_LIBRARY "library"
#define ANY_PRODUCT "product"
#define OPERAND(field, origin)                                                            \
	{                                                                                 \
		SOURCE_OPERAND_PREFIX #field, offsetof(struct code_counts, field), origin \
	}

enum origin {
	FROM_COUNTS,
	FROM_ACCESSES,
	FROM_SAMPLES,
};

static const struct operand {
	const char *stem;
	size_t offset;
	enum origin origin;
} source_operands[] = {
	OPERAND(executed, FROM_COUNTS),
	OPERAND(thread_executed, FROM_COUNTS),
	OPERAND(global_sectors, FROM_ACCESSES),
	OPERAND(ideal_global_sectors, FROM_ACCESSES),
	OPERAND(shared_wavefronts, FROM_ACCESSES),
	OPERAND(ideal_shared_wavefronts, FROM_ACCESSES),
	OPERAND(samples, FROM_SAMPLES),
	OPERAND(not_issued_samples, FROM_SAMPLES),
};

static const struct operand *find_operand(const char *name)
{
	size_t length = strcspn(name, ".");

	for (size_t i = 0; i < G_N_ELEMENTS(source_operands); i++)
		if (!strncmp(source_operands[i].stem, name, length) &&
		    !source_operands[i].stem[length])
			return &source_operands[i];
	return NULL;
}

bool scope_has_name(const char *name)
{
	return find_operand(name) || (g_str_has_prefix(name, OWNER_OPERAND_PREFIX) &&
				      (g_str_equal(name, OWNER_OPERAND_PREFIX ANY_LIBRARY) ||
				       g_str_equal(name, OWNER_OPERAND_PREFIX ANY_PRODUCT) ||
				       owner_is_known(name + strlen(OWNER_OPERAND_PREFIX))));
}

void scope_add_source_names(GHashTable *names)
{
	for (size_t i = 0; i < G_N_ELEMENTS(source_operands); i++)
		g_hash_table_add(names, g_strdup(source_operands[i].stem));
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

/* Over some instructions of the listing, or all for NULL. NaN for what was not measured. */
static double source_operand_sum(const char *name, const struct listing *listing,
				 const GPtrArray *instructions)
{
	const struct operand *operand = find_operand(name);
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

void vocabulary_init(struct vocabulary *vocabulary, const Acu__Rulebook *rules)
{
	*vocabulary = (struct vocabulary){
		.values = g_hash_table_new(g_str_hash, g_str_equal),
		.expressions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						     (GDestroyNotify)expression_destroy),
	};
	for (size_t i = 0; i < rules->n_values; i++)
		g_hash_table_insert(vocabulary->values, rules->values[i]->name, rules->values[i]);
}

void vocabulary_finish(struct vocabulary *vocabulary)
{
	g_clear_pointer(&vocabulary->values, g_hash_table_unref);
	g_clear_pointer(&vocabulary->expressions, g_hash_table_unref);
}

/* Files are checked as they are read, so only a report can hold a text that does not parse. */
static const struct expression *parse_once(struct vocabulary *vocabulary, const char *text)
{
	void *expression;

	if (g_hash_table_lookup_extended(vocabulary->expressions, text, NULL, &expression))
		return expression;
	expression = expression_parse_with_comparisons(text, NULL);
	g_hash_table_insert(vocabulary->expressions, g_strdup(text), expression);
	if (!expression && !vocabulary->has_complained)
		notice(NOTICE_WARNING, "This acu cannot read some of the report's rules.");
	vocabulary->has_complained |= !expression;
	return expression;
}

void scope_finish(struct scope *scope)
{
	g_clear_pointer(&scope->known_values, g_hash_table_unref);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by RULE_VALUES_MAX_DEPTH */
static double read_value(struct scope *scope, const Acu__RuleValue *value)
{
	if (!scope->known_values)
		scope->known_values = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	double *known = g_hash_table_lookup(scope->known_values, value);
	if (known)
		return *known;
	if (scope->depth == RULE_VALUES_MAX_DEPTH)
		return NAN;

	/* A value that depends on itself finds this. */
	known = g_memdup2(&(double){ NAN }, sizeof(double));
	g_hash_table_insert(scope->known_values, (void *)value, known);
	scope->depth++;
	for (size_t i = 0; i < value->n_expression && isnan(*known); i++)
		*known = scope_evaluate(scope, value->expression[i]);
	scope->depth--;
	return *known;
}

static bool is_owned_by(struct owner owner, const char *name)
{
	if (g_str_equal(name, ANY_PRODUCT))
		return owner.multiplies;
	return owner.name &&
	       (g_str_equal(name, ANY_LIBRARY) || !g_ascii_strcasecmp(name, owner.name));
}

static double read_operand(struct scope *scope, const char *name)
{
	if (g_str_has_prefix(name, OWNER_OPERAND_PREFIX))
		return is_owned_by(scope->listing->owner, name + strlen(OWNER_OPERAND_PREFIX));
	if (g_str_has_prefix(name, SOURCE_OPERAND_PREFIX))
		return source_operand_sum(name, scope->listing, scope->instructions);

	const Acu__RuleValue *value = g_hash_table_lookup(scope->vocabulary->values, name);
	return value ? read_value(scope, value) : kernel_value(scope->view, name).value;
}

double scope_evaluate(struct scope *scope, const char *text)
{
	const struct expression *expression = parse_once(scope->vocabulary, text);

	if (!expression)
		return NAN;

	size_t count = expression_operand_count(expression);
	double *operands = g_new(double, count);
	for (size_t i = 0; i < count; i++)
		operands[i] = read_operand(scope, expression_operand(expression, i));

	double result = expression_evaluate(expression, operands);
	g_free(operands);
	return result;
}
/* NOLINTEND(misc-no-recursion) */
