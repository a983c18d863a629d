#include "client/cli/streams.h"

#include <errno.h>

#include "client/base/notice.h"
#include "proto/support/failure.h"

void streams_init(struct streams *streams, const struct options *options)
{
	*streams = (struct streams){ .options = options };
	for (int kind = 0; kind < STREAM_COUNT; kind++)
		streams->files[kind] = OUTPUT_FILE_NONE;
}

bool streams_claim(struct streams *streams, pid_t pid, GError **error)
{
	const struct options *options = streams->options;
	const char *const names[STREAM_COUNT] = { options->csv_path, options->html_path,
						  options->timeline_path, options->log_path };

	if (!g_strcmp0(options->log_path, "stdout") || !g_strcmp0(options->log_path, "stderr"))
		streams->open[STREAM_LOG] =
			g_str_equal(options->log_path, "stdout") ? stdout : stderr;
	for (int kind = 0; kind < STREAM_COUNT; kind++) {
		/* Scripts expect a log to be replaced without -f. */
		const struct output_request request = {
			names[kind],
			.may_overwrite = options->force_overwrite || kind == STREAM_LOG, .pid = pid,
			.rank = *options->command ? options->rank : 0
		};

		if (names[kind] && !streams->open[kind] &&
		    !output_file_open(&streams->files[kind], &request, error))
			return false;
	}
	for (int kind = 0; kind < STREAM_COUNT; kind++)
		if (!streams_check_distinct(streams, &streams->files[kind], error))
			return false;
	return true;
}

bool streams_check_distinct(const struct streams *streams, const struct output_file *file,
			    GError **error)
{
	for (const struct output_file *own = streams->files; own < streams->files + STREAM_COUNT;
	     own++)
		if (own != file && !output_file_check_distinct(file, own, error))
			return false;
	return true;
}

/* The stream takes over the descriptor. */
FILE *streams_begin_file(struct streams *streams, enum stream_kind kind)
{
	struct output_file *file = &streams->files[kind];

	if (file->fd >= 0) {
		streams->open[kind] = fdopen(file->fd, "w");
		if (!streams->open[kind])
			g_error("out of memory");
		output_file_empty(file);
		file->fd = -1;
	}
	return streams->open[kind];
}

void streams_begin_log(struct streams *streams)
{
	const struct options *options = streams->options;
	FILE *log = streams_begin_file(streams, STREAM_LOG);

	/* A parser of CSV or JSON must never meet a notice. */
	if (options->csv_path || !(options->csv || options->json))
		notice_redirect(log);
}

void streams_begin(struct streams *streams)
{
	if (streams->page)
		return;
	streams_begin_log(streams);
	streams->page = streams_begin_file(streams, STREAM_CSV);
	if (!streams->page)
		streams->page = streams->open[STREAM_LOG] ? streams->open[STREAM_LOG] : stdout;
}

static bool close_stream(struct streams *streams, enum stream_kind kind, GError **error)
{
	FILE *stream = kind == STREAM_CSV ? streams->page : streams->open[kind];
	const char *path = streams->files[kind].path;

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
	bool is_written = true;

	notice_end_queueing();
	for (int kind = STREAM_HTML; kind <= STREAM_TIMELINE; kind++) {
		if (!close_stream(streams, kind, error))
			is_written = false;
		else if (streams->open[kind])
			notice(NOTICE_PROGRESS, "%s: %s", kind == STREAM_HTML ? "Page" : "Timeline",
			       streams->files[kind].path);
	}
	notice_redirect(NULL);
	is_written &= close_stream(streams, STREAM_LOG, error);
	if (streams->page != streams->open[STREAM_LOG])
		is_written &= close_stream(streams, STREAM_CSV, error);
	for (int kind = 0; kind < STREAM_COUNT; kind++)
		output_file_close(&streams->files[kind]);
	return is_written;
}
