/* Reads a text file as people save it. */
#pragma once

#include <glib.h>

#define TEXT_FILE_MAX_BYTES (4 << 20)

/*
 * Turns text in any encoding that ICU recognises, with any line ends, into UTF-8 with LF. Byte
 * order marks and zero-width characters are dropped, and every kind of space becomes a plain one.
 * Returns a string for g_free(), or NULL.
 */
char *text_decode(const char *bytes, size_t size, GError **error);

/* The same for a regular file. `encoding` is NULL unless known. The error does not repeat the path.
 */
char *text_file_read(const char *path, const char *encoding, GError **error);
