/*
 * Reads protobuf text format into any message of strings, uint32s, bools and sub-messages.
 * A field of bytes takes a bare word, as an enum would.
 */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#define TEXT_FORMAT_MAX_DEPTH 32

struct text_format_hooks {
	/* Gets each name of a field that was skipped, once, as a string for g_free(). */
	GPtrArray *unknown_fields;
	/*
	 * Optional. Sees each string of a known field, and the start of each block as NULL. It may
	 * refuse either.
	 */
	bool (*visit)(void *context, const ProtobufCFieldDescriptor *field, const char *value,
		      unsigned line, GError **error);
	void *context;
	/* Optional. Gets the value of each skipped field that is called Name, for g_free(). */
	GPtrArray *skipped_names;
};

/*
 * `text` is valid UTF-8 with LF line ends. Field names match whatever their case and underscores.
 * Fields that the type lacks are skipped. An error begins with "LINE:COLUMN: ". See message_free().
 */
void *text_format_parse(const ProtobufCMessageDescriptor *type, const char *text,
			const struct text_format_hooks *hooks, GError **error);
