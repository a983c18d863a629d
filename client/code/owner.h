/* Whose code a kernel is, known by its name. Users cannot edit a library's kernels. */
#pragma once

#include <stdbool.h>

#include "report.pb-c.h"

struct owner {
	/* "cuBLAS", "cuDNN", "PyTorch" and so on, or NULL for the program's own. */
	const char *name;
	/* The kernel is one of that library's matrix products or convolutions. */
	bool multiplies;
};

struct owner owner_of(const Acu__Function *function);

/* Whether it is one of those, in any case of letters. */
bool owner_is_known(const char *name);
