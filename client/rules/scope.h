/* Evaluates the expressions of rules, for a launch or for some of its instructions. */
#pragma once

#include "client/code/listing.h"

/* How many values may lie between a rule and a metric. */
#define RULE_VALUES_MAX_DEPTH 32

/* What all scopes of one rulebook share. */
struct vocabulary {
	/* Of Acu__RuleValue by name, and of struct expression by its text. */
	GHashTable *values;
	GHashTable *expressions;
	bool has_complained;
};

void vocabulary_init(struct vocabulary *vocabulary, const Acu__Rulebook *rules);
void vocabulary_finish(struct vocabulary *vocabulary);

/* Set the first four fields and clear the others. */
struct scope {
	struct vocabulary *vocabulary;
	const struct kernel_view *view;
	const struct listing *listing;
	/* Of struct instruction: those that source__ names add up. NULL for all. */
	const GPtrArray *instructions;

	GHashTable *known_values;
	unsigned depth;
};

void scope_finish(struct scope *scope);

/* NaN if anything that it reads is absent. */
double scope_evaluate(struct scope *scope, const char *text);

/* The source__ names, which any opcode or stall reason may follow, and the owner__ names. */
bool scope_has_name(const char *name);

/* Adds the stems to a set that frees its strings. */
void scope_add_source_names(GHashTable *names);
