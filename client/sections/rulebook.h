/* Reads .rules files into one rulebook, and warns of names in them that can have no value. */
#pragma once

#include "client/sections/library.h"

/* Of all rules together, as a report holds them. */
#define RULES_MAX_BYTES (256 << 10)

/*
 * For message_free(). The first file to use a rule's identifier or a value's name keeps it. A
 * broken file gets a notice and is left out. The library needs only its sections and definitions.
 */
Acu__Rulebook *rulebook_read(const GPtrArray *paths, const struct section_library *library);
