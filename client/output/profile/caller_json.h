/* A launch's caller in JSON; see docs/reference/formats.md. */
#pragma once

#include "client/format/json_writer.h"
#include "filter.pb-c.h"

/* Adds the member "caller", unless `caller` is NULL. */
void caller_json_put(struct json_writer *json, const Acu__Caller *caller);
