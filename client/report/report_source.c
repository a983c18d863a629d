#include "client/report/report_source.h"

#include <errno.h>

#include "client/base/notice.h"
#include "client/base/report_format.h"
#include "proto/message.h"
#include "proto/support/failure.h"
#include "proto/support/temporary.h"

/* Some formats read a report twice, which a pipe does not allow. */
static FILE *spool(FILE *pipe)
{
	int fd = temporary_file(NULL);
	FILE *copy = fd < 0 ? NULL : fdopen(fd, "w+");
	char block[BUFSIZ];

	for (size_t size; copy && (size = fread(block, 1, sizeof(block), pipe));)
		fwrite(block, 1, size, copy);
	if (copy && (ferror(pipe) || fflush(copy) || ferror(copy))) {
		fclose(copy);
		copy = NULL;
	}

	int number = errno;
	fclose(pipe);
	errno = number;
	return copy;
}

static bool find_report(struct report_source *source, GError **error)
{
	const char *name = source->name;
	g_autofree char *with_suffix = g_strconcat(name, REPORT_SUFFIX, NULL);
	bool lacks_suffix = !g_file_test(name, G_FILE_TEST_IS_REGULAR) &&
			    g_file_test(with_suffix, G_FILE_TEST_EXISTS);
	const char *path = lacks_suffix ? with_suffix : name;
	FILE *file = fopen(path, "re");
	bool is_pipe = file && ftell(file) < 0;
	struct record_reader reader;

	if (is_pipe)
		file = spool(file);
	if (!file)
		return fail(error, "%s", g_strerror(errno));
	rewind(file);

	bool is_report = record_reader_init(&reader, file, error);
	if (is_report && is_pipe) {
		source->file = file;
		return true;
	}
	fclose(file);
	source->path = is_report ? g_strdup(path) : NULL;
	return is_report;
}

static void close_source(void *data)
{
	struct report_source *source = data;

	if (source->file)
		fclose(source->file);
	g_free(source->path);
}

GArray *report_sources_find(const GPtrArray *names)
{
	GArray *sources = g_array_new(false, false, sizeof(struct report_source));

	g_array_set_clear_func(sources, close_source);
	for (guint i = 0; i < names->len; i++) {
		struct report_source source = { .name = names->pdata[i] };
		g_autoptr(GError) why = NULL;

		if (find_report(&source, &why))
			g_array_append_val(sources, source);
		else
			notice(NOTICE_ERROR, "Cannot read %s: %s.", source.name, why->message);
	}
	return sources;
}

FILE *report_source_open(const struct report_source *source, GError **error)
{
	FILE *file = source->file ? source->file : fopen(source->path, "re");

	if (file)
		rewind(file);
	else
		failure_set(error, "%s", g_strerror(errno));
	return file;
}

void report_source_close(const struct report_source *source, FILE *file)
{
	if (file && file != source->file)
		fclose(file);
}

struct report *report_source_read(const struct report_source *source)
{
	g_autoptr(GError) why = NULL;
	FILE *file = report_source_open(source, &why);
	struct report *report = file ? report_open(file, &why) : NULL;

	if (report) {
		report->own_file = source->file ? NULL : file;
		return report;
	}
	notice(NOTICE_ERROR, "Cannot read %s: %s.", source->name ? source->name : "the report",
	       why->message);
	report_source_close(source, file);
	return NULL;
}

const char *report_source_location(const struct report_source *source)
{
	return source->name && source->path ? source->name : source->path;
}

enum report_kind report_kind_of(const struct report_source *source)
{
	FILE *file = report_source_open(source, NULL);
	struct record_reader reader;
	Acu__Record *record = NULL;

	if (file && record_reader_init(&reader, file, NULL))
		record = record_reader_next(&reader, RECORD_KIND(SESSION) | RECORD_KIND(KERNEL) |
							     RECORD_KIND(TRACE));
	report_source_close(source, file);
	if (!record)
		return REPORT_KIND_UNKNOWN;

	bool is_trace = record->kind_case == ACU__RECORD__KIND_SESSION
				? session_is_trace(record->session)
				: record->kind_case == ACU__RECORD__KIND_TRACE;
	bool is_live =
		record->kind_case == ACU__RECORD__KIND_SESSION && session_is_live(record->session);
	message_free(record);
	return is_live ? REPORT_KIND_LIVE : is_trace ? REPORT_KIND_TRACE : REPORT_KIND_PROFILE;
}
