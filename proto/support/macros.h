#pragma once

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Stringifies after expansion, so a name that a vendor header redefines gets its real spelling. */
#define STRINGIFY(name) STRINGIFY_EXPANDED(name)
#define STRINGIFY_EXPANDED(name) #name

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
