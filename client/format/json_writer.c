#include "client/format/json_writer.h"

#include <math.h>

#include "client/format/format.h"
#include "proto/text/printable.h"

static bool stands_for_itself(char character)
{
	return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

bool json_is_plain(const char *text, size_t max_bytes)
{
	for (; max_bytes && stands_for_itself(*text); max_bytes--)
		text++;
	return !*text;
}

/* Escaping would take most of the time of a large document, and few strings need it. */
static void put_string(GString *out, const char *text)
{
	if (json_is_plain(text, SIZE_MAX))
		g_string_append_c(g_string_append(g_string_append_c(out, '"'), text), '"');
	else
		printable_append_json(out, text);
}

static void put_key(struct json_writer *json, const char *key)
{
	if (!json->is_first)
		g_string_append_c(json->text, ',');
	json->is_first = false;
	if (key) {
		put_string(json->text, key);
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
		put_string(json->text, value);
	else
		g_string_append(json->text, "null");
}

void json_take(struct json_writer *json, const char *key, char *value)
{
	json_string(json, key, value);
	g_free(value);
}

void json_count(struct json_writer *json, const char *key, uint64_t value)
{
	put_key(json, key);
	format_append_count(json->text, value, 1);
}

void json_count_if(struct json_writer *json, const char *key, bool is_known, uint64_t value)
{
	if (is_known)
		json_count(json, key, value);
	else
		json_literal(json, key, "null");
}

void json_flag(struct json_writer *json, const char *key, bool value)
{
	json_literal(json, key, value ? "true" : "false");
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

struct json_writer json_begin_document(GString *text, unsigned version)
{
	g_string_append_printf(text, "{\"version\":%u", version);
	return (struct json_writer){ .text = text };
}

void json_drain(struct json_writer *json, FILE *out)
{
	fwrite(json->text->str, 1, json->text->len, out);
	g_string_truncate(json->text, 0);
}

void json_job(struct json_writer *json, const Acu__Job *job)
{
	if (job && *job->slurm_job)
		json_string(json, "slurm_job", job->slurm_job);
	if (job && *job->slurm_step)
		json_string(json, "slurm_step", job->slurm_step);
	if (job && *job->pod)
		json_string(json, "pod", job->pod);
}
