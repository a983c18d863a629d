#include "client/commands/import.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/output/results.h"
#include "client/output/trace/printout.h"
#include "client/report/format.h"
#include "client/report/record_reader.h"
#include "proto/support/failure.h"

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

GArray *import_find(const GPtrArray *names)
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

/* Their events would count twice within the same wall time, which doubles every share. */
static void drop_repeated_traces(GArray *sources)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < sources->len;) {
		const struct report_source *source =
			&g_array_index(sources, struct report_source, i);
		struct stat status;

		if (!source->path || stat(source->path, &status) ||
		    g_hash_table_add(seen, g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev,
							   (uintmax_t)status.st_ino)) ||
		    report_kind_of(source) != REPORT_KIND_TRACE) {
			i++;
			continue;
		}
		notice(NOTICE_WARNING, "The trace %s is named again, and is read only once.",
		       source->name);
		g_array_remove_index(sources, i);
	}
}

int import_run(struct streams *streams, const struct import_criteria *rules, GError **error)
{
	const struct options *options = streams->options;

	if (!streams_claim(streams, getpid(), error))
		return EXIT_FAILURE;
	streams_begin_log(streams);

	g_autoptr(GArray) sources = import_find(options->imports);
	bool has_found_all = sources->len == options->imports->len;

	drop_repeated_traces(sources);

	bool is_written =
		sources->len &&
		results_write(streams, rules, (struct report_source *)sources->data, sources->len);
	return is_written && has_found_all ? EXIT_SUCCESS : EXIT_FAILURE;
}
