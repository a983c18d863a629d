/* Reads one file of a section folder, and says what is wrong with it. */
#pragma once

#include "proto/text/text_format.h"
#include "sections.pb-c.h"

/* Each is for message_free(), or NULL after a notice. */
Acu__Section *section_file_read(const char *path);
Acu__MetricDefinitions *metrics_file_read(const char *path);
/* Of any type. The notice for a broken one starts with `complaint`. */
void *section_file_parse(const char *path, const ProtobufCMessageDescriptor *type,
			 const char *complaint, struct text_format_hooks hooks);
