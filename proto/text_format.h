/* Reads protobuf text format into any message of strings, uint32s, bools and sub-messages. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#define TEXT_FORMAT_MAX_DEPTH 32

/*
 * `text` is valid UTF-8 with LF line ends. Field names match whatever their case and underscores.
 * Fields that the type lacks are skipped, and each such name is added once to `unknown_fields` as
 * a string for g_free(). An error begins with "LINE:COLUMN: ". See message_free().
 */
void *text_format_parse(const ProtobufCMessageDescriptor *type, const char *text,
			GPtrArray *unknown_fields, GError **error);
