/* The tables that a section's CodeTable items ask for: where a launch's counts are greatest. */
#pragma once

#include "client/code/listing.h"

/* The one kind that is no ranking: the interval, and how many samples there are. */
#define CODE_TABLE_SAMPLING "sampling"

struct code_ranking_row {
	/* NULL in a ranking that has no locations. */
	const struct instruction *place;
	/* A stall reason or an opcode. NULL in a ranking that has no subject. */
	const char *subject;
	uint64_t count;
};

struct code_ranking {
	bool has_locations;
	/* Headings. The first may be NULL. */
	const char *subject;
	const char *counted;
	const char *unit;
	/* Of struct code_ranking_row, the greatest first. */
	GArray *rows;
	/* What their shares are of; at least 1. */
	uint64_t total;
	/* Why it has no rows, or NULL. */
	const char *absence;
};

/* Accepts CODE_TABLE_SAMPLING too. The error lists the kinds. */
bool code_ranking_check_kind(const char *kind, GError **error);

/* False for an unknown kind. Otherwise it is valid as long as the listing. */
bool code_ranking_init(struct code_ranking *ranking, const struct listing *listing,
		       const Acu__CodeTable *table);
void code_ranking_finish(struct code_ranking *ranking);
