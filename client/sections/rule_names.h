/* Finds the names in rules that can have no value, since such a rule would only stay silent. */
#pragma once

#include "client/sections/library.h"
#include "client/sections/rule_file.h"

/* Gives notices with file and line. `files` holds each struct rule_file that `rules` came from. */
void rule_names_check(const GPtrArray *files, const Acu__Rulebook *rules,
		      const struct section_library *library);
