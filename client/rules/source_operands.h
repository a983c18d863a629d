/* The source__ names, by which rules read sums over instructions. */
#pragma once

#include "client/code/listing.h"

#define SOURCE_OPERAND_PREFIX "source__"

/* Any opcode or stall reason may follow the stem. */
bool source_operand_is_known(const char *name);

/* Adds the stems to a set that frees its strings. */
void source_operand_add_stems(GHashTable *names);

/* Over some instructions of the listing, or all for NULL. NaN for what was not measured. */
double source_operand_sum(const char *name, const struct listing *listing,
			  const GPtrArray *instructions);
