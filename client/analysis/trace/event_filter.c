#include "client/analysis/trace/event_filter.h"

#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/cli/trace_kinds.h"
#include "proto/message.h"

bool sieve_init(struct sieve *sieve, const struct options *options, GError **error)
{
	char unused[PATTERN_ERROR_BYTES];

	*sieve = (struct sieve){ .kinds = UINT32_MAX,
				 .shows_polling = options->raw,
				 .rules = filter_from_options(options, error),
				 .verdicts = g_hash_table_new(NULL, NULL) };
	if (!sieve->rules)
		return false;
	launch_filter_init(&sieve->filter, sieve->rules, NULL, unused);
	return !options->trace_kinds || trace_kinds_from_options(options, &sieve->kinds, error);
}

void sieve_finish(struct sieve *sieve)
{
	launch_filter_finish(&sieve->filter);
	message_free(sieve->rules);
	g_hash_table_unref(sieve->verdicts);
}

static bool has_wanted_name(struct sieve *sieve, const Acu__Function *function)
{
	Acu__NameVerdict verdict;
	void *known;

	if (g_hash_table_lookup_extended(sieve->verdicts, function, NULL, &known))
		return known != NULL;
	if (!launch_filter_judge_name(&sieve->filter, function, &verdict) && !sieve->has_warned) {
		sieve->has_warned = true;
		notice(NOTICE_WARNING,
		       "The regular expression takes more than %d steps on the name %.60s, so such "
		       "kernels are left out.",
		       PATTERN_MATCH_LIMIT, function->name);
	}
	g_hash_table_insert(sieve->verdicts, (void *)function,
			    GINT_TO_POINTER(verdict.matches_kernel_name));
	return verdict.matches_kernel_name;
}

bool sieve_hides_polling(const struct sieve *sieve, const struct trace_site *site)
{
	return site->record->found_nothing && !sieve->shows_polling;
}

bool sieve_admits(struct sieve *sieve, const struct trace_site *site)
{
	if (site->record->kind == ACU__TRACE_KIND__TRACE_GAP)
		return true;
	if (!(sieve->kinds >> site->record->kind & 1) || sieve_hides_polling(sieve, site) ||
	    (site->device && !launch_filter_has_device(sieve->rules, site->device->index)))
		return false;
	return !*sieve->rules->kernel_name ||
	       (site->function && has_wanted_name(sieve, site->function));
}
