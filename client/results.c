#include "client/results.h"

#include "client/html/pages.h"

bool results_write(struct streams *streams, const struct narrowing_rules *rules,
		   const struct report_source *sources, size_t count)
{
	const struct options *options = streams->options;
	bool has_page = options_want_page(options);
	bool has_read = !has_page || printout_run(streams->page, options, rules, sources, count);

	if (options->html_path)
		has_read &= report_page_write(streams_begin_html(streams), rules, sources, count,
					      has_page);
	return has_read;
}
