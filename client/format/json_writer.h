/* Appends JSON piece by piece. `key` is NULL inside a list. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "job.pb-c.h"

struct json_writer {
	GString *text;
	/* The innermost open list or object has no member yet. */
	bool is_first;
};

/* Opens the outermost object, and adds the version of its layout. */
struct json_writer json_begin_document(GString *text, unsigned version);

/* Writes the text so far, and forgets it. */
void json_drain(struct json_writer *json, FILE *out);

void json_open(struct json_writer *json, const char *key, const char *bracket);
void json_close(struct json_writer *json, const char *bracket);

void json_literal(struct json_writer *json, const char *key, const char *literal);
void json_count(struct json_writer *json, const char *key, uint64_t value);
void json_flag(struct json_writer *json, const char *key, bool value);

/* It is null unless `is_known`. */
void json_count_if(struct json_writer *json, const char *key, bool is_known, uint64_t value);

/* NULL, and a number that is not finite, become null. */
void json_string(struct json_writer *json, const char *key, const char *value);
void json_number(struct json_writer *json, const char *key, double value);
/* Frees the value. */
void json_take(struct json_writer *json, const char *key, char *value);

void json_strings(struct json_writer *json, const char *key, char *const *values, size_t count);

/* Three extents, or else null. */
void json_shape(struct json_writer *json, const char *key, const uint64_t *extents, size_t count);

/* The members slurm_job, slurm_step and pod, as far as it has them. It may be NULL. */
void json_job(struct json_writer *json, const Acu__Job *job);

/* Whether `text` is at most `max_bytes` of ASCII that needs no escape. */
bool json_is_plain(const char *text, size_t max_bytes);
