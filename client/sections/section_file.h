/* Reads one file of a section folder, and says what is wrong with it. */
#pragma once

#include "proto/text/text_format.h"
#include "sections.pb-c.h"

/* A section, or metric definitions. For message_free(), or NULL after a notice. */
void *section_file_read(const char *path, const ProtobufCMessageDescriptor *type);
/* The same for any type. The notice for a broken one starts with `complaint`. */
void *section_file_parse(const char *path, const ProtobufCMessageDescriptor *type,
			 const char *complaint, struct text_format_hooks hooks);
