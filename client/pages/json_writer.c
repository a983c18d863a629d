#include "client/pages/json_writer.h"

#include <inttypes.h>
#include <math.h>

#include "client/pages/format.h"
#include "proto/support/printable.h"

static void put_key(struct json_writer *json, const char *key)
{
	g_string_append(json->text, json->is_first ? "" : ",");
	json->is_first = false;
	if (key) {
		printable_append_json(json->text, key);
		g_string_append_c(json->text, ':');
	}
}

void json_open(struct json_writer *json, const char *key, const char *bracket)
{
	put_key(json, key);
	g_string_append(json->text, bracket);
	json->is_first = true;
}

void json_close(struct json_writer *json, const char *bracket)
{
	g_string_append(json->text, bracket);
	json->is_first = false;
}

void json_literal(struct json_writer *json, const char *key, const char *literal)
{
	put_key(json, key);
	g_string_append(json->text, literal);
}

void json_string(struct json_writer *json, const char *key, const char *value)
{
	put_key(json, key);
	if (value)
		printable_append_json(json->text, value);
	else
		g_string_append(json->text, "null");
}

void json_count(struct json_writer *json, const char *key, uint64_t value)
{
	put_key(json, key);
	g_string_append_printf(json->text, "%" PRIu64, value);
}

/* A whole number has all its digits and no exponent, so that readers keep it an integer. */
void json_number(struct json_writer *json, const char *key, double value)
{
	char number[FORMATTED_BYTES] = "null";

	if (isfinite(value))
		g_ascii_formatd(number, sizeof(number), value == floor(value) ? "%.0f" : "%.17g",
				value);
	json_literal(json, key, number);
}

void json_strings(struct json_writer *json, const char *key, char *const *values, size_t count)
{
	json_open(json, key, "[");
	for (size_t i = 0; i < count; i++)
		json_string(json, NULL, values[i]);
	json_close(json, "]");
}

void json_shape(struct json_writer *json, const char *key, const uint64_t *extents, size_t count)
{
	if (count != 3) {
		json_literal(json, key, "null");
		return;
	}
	json_open(json, key, "[");
	for (size_t i = 0; i < count; i++)
		json_count(json, NULL, extents[i]);
	json_close(json, "]");
}
