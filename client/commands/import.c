/* --import: prints saved reports. Needs neither a daemon nor a device. */
#include "client/commands/commands.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/output/results.h"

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

	g_autoptr(GArray) sources = report_sources_find(options->imports);
	bool has_found_all = sources->len == options->imports->len;

	drop_repeated_traces(sources);

	bool is_written =
		sources->len &&
		results_write(streams, rules, (struct report_source *)sources->data, sources->len);
	return is_written && has_found_all ? EXIT_SUCCESS : EXIT_FAILURE;
}
