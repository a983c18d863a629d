#include "proto/text/text_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/support/failure.h"

/*
 * Only valid UTF-8 passes for it, and iconv finds the order of UTF-16's bytes. Libraries that guess
 * from statistics take short UTF-8 for something else, and would do so without a word.
 */
static const char *encoding_of(const char *bytes, size_t size)
{
	if (g_utf8_validate_len(bytes, size, NULL))
		return "UTF-8";
	return size >= 2 && ((guchar)bytes[0] >= 0xFE || !bytes[1]) ? "UTF-16" : "WINDOWS-1252";
}

static bool is_invisible(gunichar character)
{
	const gunichar dos_end_of_file = 0x1A;

	return g_unichar_type(character) == G_UNICODE_FORMAT || character == dos_end_of_file;
}

char *text_decode(const char *bytes, size_t size, GError **error)
{
	gsize length = 0;
	g_autofree char *utf8 = g_convert(bytes, (gssize)size, "UTF-8", encoding_of(bytes, size),
					  NULL, &length, NULL);

	if (!utf8 || !g_utf8_validate_len(utf8, length, NULL)) {
		failure_set(error, "it is not text in UTF-8, UTF-16 or Windows-1252");
		return NULL;
	}

	GString *text = g_string_sized_new(length);
	for (const char *at = utf8; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (is_invisible(character) || (at[0] == '\r' && at[1] == '\n'))
			continue;
		if (character == '\r')
			character = '\n';
		else if (character > 0x7F && g_unichar_isspace(character))
			character = ' ';
		g_string_append_unichar(text, character);
	}
	return g_string_free(text, false);
}

char *text_file_read(const char *path, GError **error)
{
	struct stat status;
	g_autofree char *bytes = NULL;
	gsize size;

	if (stat(path, &status) || access(path, R_OK))
		failure_set(error, "%s", g_strerror(errno));
	else if (!S_ISREG(status.st_mode))
		failure_set(error, "it is not a regular file");
	else if (status.st_size > TEXT_FILE_MAX_BYTES)
		failure_set(error, "it is larger than %d MiB", TEXT_FILE_MAX_BYTES >> 20);
	else if (g_file_get_contents(path, &bytes, &size, error))
		return text_decode(bytes, size, error);
	return NULL;
}
