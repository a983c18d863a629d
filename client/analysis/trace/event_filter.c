#include "client/analysis/trace/event_filter.h"

#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/cli/trace_kinds.h"
#include "proto/message.h"

void event_filter_init(struct event_filter *filter, const struct options *options)
{
	char unused[PATTERN_ERROR_BYTES];

	*filter = (struct event_filter){ .kinds = UINT32_MAX,
					 .shows_polling = options->raw,
					 .rules = filter_from_options(options, NULL),
					 .verdicts = g_hash_table_new(NULL, NULL) };
	launch_filter_init(&filter->filter, filter->rules, NULL, unused);
	if (options->trace_kinds)
		trace_kinds_from_options(options, &filter->kinds, NULL);
}

void event_filter_finish(struct event_filter *filter)
{
	launch_filter_finish(&filter->filter);
	message_free(filter->rules);
	g_hash_table_unref(filter->verdicts);
}

static bool has_wanted_name(struct event_filter *filter, const Acu__Function *function)
{
	Acu__NameVerdict verdict;
	void *known;

	if (g_hash_table_lookup_extended(filter->verdicts, function, NULL, &known))
		return known != NULL;
	if (!launch_filter_judge_name(&filter->filter, function, &verdict) && !filter->has_warned) {
		filter->has_warned = true;
		notice(NOTICE_WARNING,
		       "The regular expression takes more than %d steps on the name %.60s, so such "
		       "kernels are left out.",
		       PATTERN_MATCH_LIMIT, function->name);
	}
	g_hash_table_insert(filter->verdicts, (void *)function,
			    GINT_TO_POINTER(verdict.matches_kernel_name));
	return verdict.matches_kernel_name;
}

bool event_filter_hides_polling(const struct event_filter *filter, const struct trace_site *site)
{
	return site->record->found_nothing && !filter->shows_polling;
}

bool event_filter_admits(struct event_filter *filter, const struct trace_site *site)
{
	if (site->record->kind == ACU__TRACE_KIND__TRACE_GAP)
		return true;
	if (!(filter->kinds >> site->record->kind & 1) ||
	    event_filter_hides_polling(filter, site) ||
	    (site->device && !launch_filter_has_device(filter->rules, site->device->index)))
		return false;
	if (!launch_filter_has_caller(&filter->filter, site->caller))
		return false;
	return !*filter->rules->kernel_name ||
	       (site->function && has_wanted_name(filter, site->function));
}
