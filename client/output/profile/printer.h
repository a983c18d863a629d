/* One output format. Each function appends to `text`, which the caller writes out. */
#pragma once

#include "client/analysis/profile/summary.h"
#include "client/format/json_writer.h"

struct printer {
	/* Optional. Sees every kernel of every report before the first is printed. */
	void (*scan_kernel)(struct printer *printer, const GArray *groups);
	void (*print_kernel)(struct printer *printer, GString *text, const struct kernel_view *view,
			     const GArray *groups);
	/* Optional. */
	void (*end_report)(struct printer *printer, GString *text, const struct report *report);
	/* Frees the printer. `summary` is NULL unless it takes the place of the kernels. */
	void (*finish)(struct printer *printer, GString *text, const struct summary *summary);
};

struct printer *text_printer_create(enum page page);
struct printer *csv_printer_create(enum page page, bool is_for_summary);
struct printer *source_csv_printer_create(void);
struct printer *json_printer_create(enum page page);
