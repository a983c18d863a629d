/* One output format. Each function appends to `text`, which the caller writes out. */
#pragma once

#include "client/analysis/profile/summary.h"

/* Any of them may be NULL. */
struct printer {
	/* Sees every kernel of every report before anything is printed. */
	void (*scan_kernel)(struct printer *printer, const GArray *groups);
	void (*begin)(struct printer *printer, GString *text);
	void (*print_kernel)(struct printer *printer, GString *text, const struct kernel_view *view,
			     const GArray *groups);
	void (*end_report)(struct printer *printer, GString *text, const struct report *report);
	/* `summary` is NULL unless it takes the place of the kernels. */
	void (*finish)(struct printer *printer, GString *text, const struct summary *summary);
};

/* Each is for g_free(), once it is finished. */
struct printer *text_printer_create(enum page page);
struct printer *csv_printer_create(enum page page, bool is_for_summary);
struct printer *json_printer_create(enum page page);
