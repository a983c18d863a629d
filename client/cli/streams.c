#include "client/cli/streams.h"

#include <errno.h>

#include "client/base/notice.h"
#include "proto/support/failure.h"

void streams_init(struct streams *streams, const struct options *options)
{
	*streams = (struct streams){ options,          OUTPUT_FILE_NONE, OUTPUT_FILE_NONE,
				     OUTPUT_FILE_NONE, OUTPUT_FILE_NONE, .page = NULL };
}

bool streams_claim(struct streams *streams, pid_t pid, GError **error)
{
	const struct options *options = streams->options;
	const struct output_request csv = { options->csv_path,
					    .may_overwrite = options->force_overwrite, .pid = pid };
	const struct output_request html = { options->html_path,
					     .may_overwrite = options->force_overwrite,
					     .pid = pid };
	const struct output_request timeline = { options->timeline_path,
						 .may_overwrite = options->force_overwrite,
						 .pid = pid };
	/* Scripts expect a log to be replaced without -f. */
	const struct output_request log = { options->log_path, .may_overwrite = true, .pid = pid };

	if (csv.name && !output_file_open(&streams->csv_file, &csv, error))
		return false;
	if (html.name && !output_file_open(&streams->html_file, &html, error))
		return false;
	if (timeline.name && !output_file_open(&streams->timeline_file, &timeline, error))
		return false;
	if (!g_strcmp0(log.name, "stdout") || !g_strcmp0(log.name, "stderr"))
		streams->log = g_str_equal(log.name, "stdout") ? stdout : stderr;
	if (log.name && !streams->log && !output_file_open(&streams->log_file, &log, error))
		return false;
	return streams_check_distinct(streams, &streams->csv_file, error) &&
	       streams_check_distinct(streams, &streams->html_file, error) &&
	       streams_check_distinct(streams, &streams->timeline_file, error);
}

bool streams_check_distinct(const struct streams *streams, const struct output_file *file,
			    GError **error)
{
	const struct output_file *own[] = { &streams->csv_file, &streams->html_file,
					    &streams->timeline_file, &streams->log_file };

	for (size_t i = 0; i < COUNT_OF(own); i++)
		if (own[i] != file && !output_file_check_distinct(file, own[i], error))
			return false;
	return true;
}

/* The stream takes over the descriptor. */
static FILE *begin_file(struct output_file *file)
{
	FILE *stream = file->fd >= 0 ? fdopen(file->fd, "w") : NULL;

	if (stream) {
		output_file_empty(file);
		file->fd = -1;
	}
	return stream;
}

void streams_begin_log(struct streams *streams)
{
	const struct options *options = streams->options;

	if (!streams->log)
		streams->log = begin_file(&streams->log_file);

	/* A parser of CSV or JSON must never meet a notice. */
	if (options->csv_path || !(options->csv || options->json))
		notice_redirect(streams->log);
}

void streams_begin(struct streams *streams)
{
	if (streams->page)
		return;
	streams_begin_log(streams);
	streams->page = begin_file(&streams->csv_file);
	if (!streams->page)
		streams->page = streams->log ? streams->log : stdout;
}

FILE *streams_begin_html(struct streams *streams)
{
	streams->html = begin_file(&streams->html_file);
	if (!streams->html)
		g_error("out of memory");
	return streams->html;
}

FILE *streams_begin_timeline(struct streams *streams)
{
	streams->timeline = begin_file(&streams->timeline_file);
	if (!streams->timeline)
		g_error("out of memory");
	return streams->timeline;
}

static bool close_stream(FILE *stream, const char *path, GError **error)
{
	if (!stream)
		return true;

	bool has_failed = fflush(stream) || ferror(stream);
	int number = errno;
	if (stream != stdout && stream != stderr && fclose(stream)) {
		has_failed = true;
		number = errno;
	}
	return !has_failed ||
	       fail(error, "Cannot write %s: %s.", path ? path : "the output", g_strerror(number));
}

bool streams_finish(struct streams *streams, GError **error)
{
	notice_end_queueing();

	bool is_written = close_stream(streams->html, streams->html_file.path, error);

	if (streams->html && is_written)
		notice(NOTICE_PROGRESS, "Page: %s", streams->html_file.path);
	if (!close_stream(streams->timeline, streams->timeline_file.path, error))
		is_written = false;
	else if (streams->timeline)
		notice(NOTICE_PROGRESS, "Timeline: %s", streams->timeline_file.path);
	notice_redirect(NULL);
	is_written &= close_stream(streams->log, streams->log_file.path, error);
	if (streams->page != streams->log)
		is_written &= close_stream(streams->page, streams->csv_file.path, error);
	output_file_close(&streams->csv_file);
	output_file_close(&streams->html_file);
	output_file_close(&streams->timeline_file);
	output_file_close(&streams->log_file);
	return is_written;
}
