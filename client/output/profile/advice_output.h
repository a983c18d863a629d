/* A launch's advice in each format. Each function takes an array of struct advice, or NULL. */
#pragma once

#include "client/format/json_writer.h"

void advice_append_text(GString *text, const GArray *advice);

/* Rows of the details page. `launch` holds the columns that each row starts with. */
void advice_append_csv(GString *text, const char *launch, const GArray *advice);

/* The member "advice"; see docs/reference/formats.md. */
void advice_put_json(struct json_writer *json, const GArray *advice);
