/* One way to write kernels out. */
#pragma once

#include "client/pages/rows.h"

struct printer {
	void (*print_kernel)(struct printer *printer, const struct kernel_view *view);
	/* Writes what is left and frees the printer. */
	void (*finish)(struct printer *printer);
};

struct printer *text_printer_create(FILE *out, enum page page);
