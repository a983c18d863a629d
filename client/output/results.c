#include "client/output/results.h"

#include <errno.h>

#include "client/base/notice.h"
#include "client/cli/conflicts.h"
#include "client/output/html/pages.h"
#include "client/output/overview/printout.h"
#include "client/output/timeline/timeline.h"
#include "client/output/trace/printout.h"
#include "proto/support/failure.h"
#include "proto/support/temporary.h"

static bool check_kind(const struct options *options, const struct report_source *first,
		       bool is_trace)
{
	g_autoptr(GError) error = NULL;

	if (is_trace && first->name && conflicts_check_trace(options, &error))
		conflicts_warn_for_trace(options);
	if (!is_trace && options->raw)
		failure_set(&error, RAW_NEEDS_TRACE);
	if (error)
		notice(NOTICE_ERROR, "%s: %s", first->name, error->message);
	return !error;
}

/* Known before any output is begun, so that a mistake replaces no file. */
static bool refuse_only_profiles(const struct report_source *sources, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!sources[i].name || report_kind_of(&sources[i]) != REPORT_KIND_PROFILE)
			return false;
	for (size_t i = 0; i < count; i++)
		notice(NOTICE_ERROR, PROFILE_IS_NO_TRACE, sources[i].name);
	return true;
}

/* A rank that was killed at once leaves a report of neither kind. */
static const struct report_source *first_of_known_kind(const struct report_source *sources,
						       size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (report_kind_of(&sources[i]) != REPORT_KIND_UNKNOWN)
			return &sources[i];
	return sources;
}

/* Scripts merge the two streams, and let other text only precede a CSV's header. */
static bool print_profiles(struct streams *streams, const struct import_criteria *rules,
			   const struct report_source *sources, size_t count)
{
	bool is_held_back = sources->name && streams->options->csv && streams->page == stdout;
	int fd = is_held_back ? temporary_file(NULL) : -1;
	FILE *held = fd < 0 ? NULL : fdopen(fd, "w+");
	bool has_read =
		printout_run(held ? held : streams->page, streams->options, rules, sources, count);
	char block[BUFSIZ];

	if (!held)
		return has_read;
	if (fflush(held) || ferror(held)) {
		notice(NOTICE_ERROR,
		       "Cannot hold the page in the temporary folder: %s. Use --csv-file.",
		       g_strerror(errno));
		has_read = false;
	} else {
		rewind(held);
		for (size_t size;
		     !ferror(streams->page) && (size = fread(block, 1, sizeof(block), held));)
			fwrite(block, 1, size, streams->page);
	}
	fclose(held);
	return has_read;
}

static bool print_page(struct streams *streams, bool is_trace, const struct import_criteria *rules,
		       const struct report_source *sources, size_t count)
{
	const struct options *options = streams->options;
	FILE *out = streams->page;

	if (overview_is_due(out, options, is_trace, rules, sources, count))
		return overview_printout_run(out, options, is_trace, rules, sources, count);
	return is_trace ? trace_printout_run(out, options, sources, count)
			: print_profiles(streams, rules, sources, count);
}

bool results_write(struct streams *streams, const struct import_criteria *rules,
		   const struct report_source *sources, size_t count)
{
	const struct options *options = streams->options;
	const struct report_source *first = first_of_known_kind(sources, count);
	bool is_trace = options->trace || report_kind_of(first) == REPORT_KIND_TRACE;

	if ((is_trace && refuse_only_profiles(sources, count)) ||
	    !check_kind(options, first, is_trace))
		return false;
	streams_begin(streams);

	bool has_page = options_want_page(options);
	bool has_read = !has_page || print_page(streams, is_trace, rules, sources, count);
	if (options->html_path)
		has_read &= report_page_write(streams_begin_file(streams, STREAM_HTML), options,
					      is_trace, rules, sources, count, has_page);
	if (options->timeline_path)
		has_read &= timeline_write(streams, sources, count, has_page || options->html_path);
	return has_read;
}
