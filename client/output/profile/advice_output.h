/* A launch's advice in each format. An array holds struct advice, or is NULL. */
#pragma once

#include "client/analysis/profile/advisor.h"
#include "client/format/json_writer.h"

void advice_append_text(GString *text, const GArray *advice);

/* "INF" or "OPT", and all the words in one line for g_free(). */
const char *advice_type(const struct advice *advice);
char *advice_describe(const struct advice *advice);

/* The member "advice"; see docs/reference/formats.md. */
void advice_put_json(struct json_writer *json, const GArray *advice);
