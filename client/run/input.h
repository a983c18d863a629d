/* acu's standard input, which each run of the program inherits. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct input {
	/* -1 if it cannot be rewound. */
	off_t start;
	bool has_warned;
};

/* Before the first run. */
void input_mark(struct input *input);

/* Before each further one. Warns once if what the last run read is gone. */
void input_rewind(struct input *input);
