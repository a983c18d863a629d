/* Source counters, code and sources as JSON; see docs/reference/formats.md. */
#pragma once

#include "client/format/json_writer.h"
#include "client/report/report.h"

struct code_json;

/* Without instructions, it writes only totals. */
struct code_json *code_json_create(bool has_instructions);
void code_json_destroy(struct code_json *code);

/* The member "source_counters" of a kernel. */
void code_json_put_kernel(struct code_json *code, struct json_writer *json,
			  const struct kernel_view *view);

/* The members "code" and "sources" of a report, with what its printed kernels refer to. */
void code_json_end_report(struct code_json *code, struct json_writer *json,
			  const struct report *report);
