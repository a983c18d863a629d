#include "client/report/source_text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "proto/support/failure.h"
#include "proto/text/text_file.h"

/* A device is not even opened, since that can have effects. */
static bool read_regular_file(const char *path, GString *bytes, GError **error)
{
	struct stat status;

	if (stat(path, &status))
		return fail(error, "it cannot be read here (%s)", g_strerror(errno));
	if (!S_ISREG(status.st_mode))
		return fail(error, "it is not a regular file");
	if (!status.st_size)
		return fail(error, "it is empty");
	if ((size_t)status.st_size > SOURCE_MAX_BYTES)
		return fail(error, "it is larger than %lu MiB", SOURCE_MAX_BYTES >> 20);
	g_string_set_size(bytes, status.st_size);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	ssize_t size = fd < 0 ? -1 : read(fd, bytes->str, bytes->len);
	int number = errno;
	if (fd >= 0)
		close(fd);
	if (size < 0)
		return fail(error, "it cannot be read here (%s)", g_strerror(number));
	g_string_truncate(bytes, size);
	return true;
}

char *source_text_read(Acu__SourceFile *file, GError **error)
{
	g_autoptr(GString) bytes = g_string_new(NULL);

	if (!read_regular_file(file->path, bytes, error))
		return NULL;

	uint32_t checksum = crc32(0, (const Bytef *)bytes->str, bytes->len);
	if (file->checksum && file->checksum != checksum) {
		failure_set(error, "it has changed since it was profiled");
		return NULL;
	}
	/* This is no reason to refuse: a cached kernel outlives edits elsewhere in its file. */
	file->has_changed = file->size && file->size != bytes->len;
	file->checksum = checksum;
	return text_decode(bytes->str, bytes->len, error);
}

/* The lines share one allocation, which the first one owns. */
static void split(struct source_text *text, char *content)
{
	GPtrArray *lines = g_ptr_array_new();

	text->size = strlen(content);
	do
		g_ptr_array_add(lines, strsep(&content, "\n"));
	while (content && *content);
	text->size += lines->len * sizeof(char *);
	text->line_count = lines->len;
	text->lines = (char **)g_ptr_array_free(lines, false);
}

struct source_text *source_text_create_absent(const char *why)
{
	struct source_text *text = g_new0(struct source_text, 1);

	text->absence = g_strdup(why);
	return text;
}

struct source_text *source_text_create(const Acu__SourceFile *file)
{
	g_autoptr(GError) error = NULL;
	Acu__SourceFile copy = *file;
	char *content =
		*file->text ? g_utf8_make_valid(file->text, -1) : source_text_read(&copy, &error);

	if (error)
		return source_text_create_absent(error->message);

	struct source_text *text = g_new0(struct source_text, 1);
	text->has_changed = copy.has_changed;
	split(text, content);
	return text;
}

void source_text_destroy(struct source_text *text)
{
	if (text->lines)
		g_free(text->lines[0]);
	g_free(text->lines);
	g_free(text->absence);
	g_free(text);
}

const char *source_text_line(const struct source_text *text, uint32_t line)
{
	return line && line <= text->line_count ? text->lines[line - 1] : NULL;
}
