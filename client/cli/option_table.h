/* Every option of acu: for the parser, the help text, the manual and the shell's completion. */
#pragma once

#include "proto/manual/option.h"

extern const struct option_entry option_table[];
extern const size_t option_count;

void option_table_print_help(void);
