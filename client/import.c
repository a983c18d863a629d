#include "client/import.h"

#include <errno.h>
#include <unistd.h>

#include "client/notice.h"
#include "client/report/format.h"
#include "client/results.h"

/* Some formats read a report twice, which a pipe does not allow. */
static FILE *spool(FILE *pipe)
{
	FILE *copy = tmpfile();
	char block[BUFSIZ];

	for (size_t size; copy && (size = fread(block, 1, sizeof(block), pipe));)
		fwrite(block, 1, size, copy);
	if (copy && (fflush(copy) || ferror(copy))) {
		fclose(copy);
		copy = NULL;
	}

	int number = errno;
	fclose(pipe);
	errno = number;
	return copy;
}

/* Returns false with errno set. */
static bool find_report(struct report_source *source)
{
	const char *name = source->name;
	g_autofree char *with_suffix = g_strconcat(name, REPORT_SUFFIX, NULL);
	bool lacks_suffix = !g_file_test(name, G_FILE_TEST_IS_REGULAR) &&
			    g_file_test(with_suffix, G_FILE_TEST_EXISTS);
	const char *path = lacks_suffix ? with_suffix : name;
	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	if (ftell(file) < 0) {
		source->file = spool(file);
		return source->file;
	}
	fclose(file);
	source->path = g_strdup(path);
	return true;
}

static void close_source(void *data)
{
	struct report_source *source = data;

	if (source->file)
		fclose(source->file);
	g_free(source->path);
}

GArray *import_find(const GPtrArray *names)
{
	GArray *sources = g_array_new(false, false, sizeof(struct report_source));

	g_array_set_clear_func(sources, close_source);
	for (guint i = 0; i < names->len; i++) {
		struct report_source source = { .name = names->pdata[i] };

		if (find_report(&source))
			g_array_append_val(sources, source);
		else
			notice(NOTICE_ERROR, "Cannot read %s: %s.", source.name, g_strerror(errno));
	}
	return sources;
}

int import_run(struct streams *streams, const struct narrowing_rules *rules, GError **error)
{
	const struct options *options = streams->options;

	if (!streams_claim(streams, getpid(), error))
		return EXIT_FAILURE;
	streams_begin(streams);

	g_autoptr(GArray) sources = import_find(options->imports);
	bool is_written =
		sources->len &&
		results_write(streams, rules, (struct report_source *)sources->data, sources->len);
	return is_written && sources->len == options->imports->len ? EXIT_SUCCESS : EXIT_FAILURE;
}
