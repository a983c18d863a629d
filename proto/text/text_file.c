#include "proto/text/text_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/ustring.h>
#include <unistd.h>

#include "proto/support/failure.h"

/*
 * ICU is sure of UTF-8 only from four characters beyond ASCII on. With fewer, it takes English for
 * Latin-1. With these three after the text, one of its own is enough.
 */
#define UTF8_EVIDENCE "µµµ"

/* Returns a static string, or NULL. */
static const char *recognise_encoding(const char *bytes, size_t size)
{
	UErrorCode status = U_ZERO_ERROR;
	UCharsetDetector *detector = ucsdet_open(&status);
	g_autoptr(GString) sample =
		g_string_append(g_string_new_len(bytes, (gssize)size), UTF8_EVIDENCE);

	ucsdet_setText(detector, sample->str, (int32_t)sample->len, &status);

	const UCharsetMatch *match = ucsdet_detect(detector, &status);
	const char *name = match ? g_intern_string(ucsdet_getName(match, &status)) : NULL;

	ucsdet_close(detector);
	return name;
}

/* Returns UTF-8 for g_free(), or NULL. */
static char *to_utf8(const char *bytes, int32_t size, const char *encoding)
{
	UErrorCode status = U_ZERO_ERROR;
	UChar *units = g_new0(UChar, size + 1);
	UConverter *converter = ucnv_open(encoding, &status);
	int32_t length = ucnv_toUChars(converter, units, size + 1, bytes, size, &status);
	/* Text has no NUL, which would cut it short. */
	bool is_text = U_SUCCESS(status) && u_strlen(units) == length;
	char *utf8 = is_text ? g_utf16_to_utf8(units, length, NULL, NULL, NULL) : NULL;

	ucnv_close(converter);
	g_free(units);
	return utf8;
}

static bool is_invisible(gunichar character)
{
	const gunichar dos_end_of_file = 0x1A;

	return g_unichar_type(character) == G_UNICODE_FORMAT || character == dos_end_of_file;
}

static char *decode(const char *bytes, size_t size, const char *encoding, GError **error)
{
	g_autofree char *utf8 = encoding ? to_utf8(bytes, (int32_t)size, encoding) : NULL;

	if (!utf8) {
		failure_set(error, "it is not text in UTF-8, UTF-16 or Windows-1252");
		return NULL;
	}

	GString *text = g_string_sized_new(size);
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

char *text_decode(const char *bytes, size_t size, GError **error)
{
	return decode(bytes, size, recognise_encoding(bytes, size), error);
}

char *text_file_read(const char *path, const char *encoding, GError **error)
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
		return encoding ? decode(bytes, size, encoding, error)
				: text_decode(bytes, size, error);
	return NULL;
}
