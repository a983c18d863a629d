/* Short names for kernels that still tell the instances of one template apart. */
#pragma once

#include <glib.h>

/* For pages that need not fit a terminal. */
#define LABEL_COLUMNS 80

struct kernel_names {
	/* Without namespaces, template arguments and parameters, and with them. */
	const char *name;
	const char *demangled;
};

/*
 * `kernels` is of struct kernel_names. Returns a label for each, printable and of at most
 * `columns`, for g_ptr_array_unref(). Only those with the same names get the same label.
 */
GPtrArray *labels_make(const GArray *kernels, size_t columns);
