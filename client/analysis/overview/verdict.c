#include "client/analysis/overview/verdict.h"

#include <inttypes.h>

#include "client/base/name_list.h"

#define BOUNDS_NAMED_MAX 3
#define LEAST_NAMED_SHARE 0.05

static const char *const causes[] = {
	[TIME_KERNELS] = "kernels",  [TIME_COMMUNICATION] = "communication",
	[TIME_COPIES] = "copies",    [TIME_SHORT_PAUSES] = "launches",
	[TIME_LONG_PAUSES] = "host",
};

#define SAY(verdict, ...) g_ptr_array_add((verdict)->evidence, g_strdup_printf(__VA_ARGS__))

static void pronounce(struct verdict_text *verdict, enum time_part cause, bool is_sure)
{
	verdict->bound = causes[cause];
	verdict->title = g_strdup_printf("%s by %s%s", is_sure ? "Bound" : "Probably bound",
					 cause == TIME_LONG_PAUSES ? "the " : "", causes[cause]);
}

/* Both kinds of pause leave the device idle, so they count together against its work. */
static enum time_part find_cause(const double *ns)
{
	enum time_part work = TIME_KERNELS;

	for (enum time_part part = work; part <= TIME_COPIES; part++)
		work = ns[part] > ns[work] ? part : work;
	if (ns[work] >= ns[TIME_SHORT_PAUSES] + ns[TIME_LONG_PAUSES])
		return work;
	return ns[TIME_SHORT_PAUSES] >= ns[TIME_LONG_PAUSES] ? TIME_SHORT_PAUSES : TIME_LONG_PAUSES;
}

static void judge_trace(struct verdict_text *verdict, const struct overview *overview)
{
	const struct time_split *time = &overview->time;
	const double *ns = time->ns;
	double steady_ns = time_split_steady_ns(time);
	double idle_ns = ns[TIME_SHORT_PAUSES] + ns[TIME_LONG_PAUSES];

	if (time->absence || !(steady_ns > 0)) {
		verdict->title =
			g_strdup_printf("No verdict, as %s",
					time->absence ? time->absence : "no device did any work");
		return;
	}
	pronounce(verdict, find_cause(ns), true);
	SAY(verdict, "Once started, the %s works for %s of %s (%s).",
	    overview->is_nvidia ? "GPU" : "device", TIME_TEXT(steady_ns - idle_ns),
	    TIME_TEXT(steady_ns), SHARE_TEXT(steady_ns - idle_ns, steady_ns));
	if (ns[TIME_COPIES] + ns[TIME_COMMUNICATION] >= LEAST_NAMED_SHARE * steady_ns)
		SAY(verdict, "Kernels take %s; outside them, copies and fills take %s%s%s.",
		    TIME_TEXT(ns[TIME_KERNELS]), TIME_TEXT(ns[TIME_COPIES]),
		    ns[TIME_COMMUNICATION] > 0 ? " and communication " : "",
		    ns[TIME_COMMUNICATION] > 0 ? TIME_TEXT(ns[TIME_COMMUNICATION]) : "");
	if (ns[TIME_SHORT_PAUSES] >= LEAST_NAMED_SHARE * steady_ns && time->steady_launches)
		SAY(verdict,
		    "It waits %s in short pauses between %" PRIu64
		    " launches, which run for %s on average.",
		    TIME_TEXT(ns[TIME_SHORT_PAUSES]), time->steady_launches,
		    TIME_TEXT(time->steady_launches_ns / (double)time->steady_launches));
	if (ns[TIME_LONG_PAUSES] >= LEAST_NAMED_SHARE * steady_ns)
		SAY(verdict, "It waits %s for the host in %" PRIu64 " long pause%s of up to %s.",
		    TIME_TEXT(ns[TIME_LONG_PAUSES]), time->long_pause_count,
		    time->long_pause_count == 1 ? "" : "s", TIME_TEXT(time->longest_pause_ns));
	if (ns[TIME_START_UP] > 0)
		SAY(verdict, "Start-up takes another %s.", TIME_TEXT(ns[TIME_START_UP]));
	if (time->user_count > 1)
		SAY(verdict, "These are sums over %u processes or devices.", time->user_count);
	if (time->lacks_copies)
		SAY(verdict, "Copies were not traced, and count as pauses.");
}

static void tell_of_bounds(struct verdict_text *verdict, const struct overview *overview)
{
	struct figures rest = overview->total;
	g_autoptr(GString) shares = g_string_new(NULL);

	for (int named = 0; named < BOUNDS_NAMED_MAX; named++) {
		enum bound bound = figures_bound(&rest);

		if (bound == BOUND_COUNT || rest.bound_ns[bound] < LEAST_NAMED_SHARE * rest.time_ns)
			break;
		g_string_append_printf(shares, "%s%s %s", named ? ", " : "",
				       bound_name(overview, bound),
				       SHARE_TEXT(rest.bound_ns[bound], rest.time_ns));
		rest.bound_ns[bound] = 0;
	}
	if (shares->len)
		SAY(verdict, "What bounds %s: %s.",
		    overview_has_time(overview) ? "the kernels" : "that time", shares->str);
}

/* Replay hides the pauses, but launches that are shorter than their making must leave some. */
static void judge_profile(struct verdict_text *verdict, const struct overview *overview)
{
	const struct figures *total = &overview->total;

	if (!(total->time_ns > 0)) {
		verdict->title = g_strdup_printf("No verdict, as %s",
						 total->launch_count ? "no launch was timed"
								     : "there is no launch");
		return;
	}

	double mean_ns = total->time_ns / (double)total->timed_count;
	pronounce(verdict,
		  overview->communication_ns > total->time_ns / 2 ? TIME_COMMUNICATION
		  : mean_ns < LAUNCH_COST_NS                      ? TIME_SHORT_PAUSES
								  : TIME_KERNELS,
		  false);
	if (total->timed_count == 1)
		SAY(verdict, "The one timed launch takes %s.", TIME_TEXT(total->time_ns));
	else
		SAY(verdict, "%" PRIu64 " launches take %s, or %s on average%s.",
		    total->timed_count, TIME_TEXT(total->time_ns), TIME_TEXT(mean_ns),
		    mean_ns < LAUNCH_COST_NS
			    ? ", which is less than a host commonly needs to make one"
			    : "");
	if (overview->communication_ns > 0)
		SAY(verdict, "Collectives take %s of it.",
		    SHARE_TEXT(overview->communication_ns, total->time_ns));
	tell_of_bounds(verdict, overview);
	if (total->timed_count < total->launch_count)
		SAY(verdict, "Launches without a duration: %" PRIu64 ".",
		    total->launch_count - total->timed_count);
	SAY(verdict, "A profile sees no host, copies or start-up; --trace does.");
}

void verdict_init(struct verdict_text *verdict, const struct overview *overview)
{
	*verdict = (struct verdict_text){ .evidence = name_list_create() };
	(overview_has_time(overview) ? judge_trace : judge_profile)(verdict, overview);
	if (overview->is_live || overview->is_top)
		tell_of_bounds(verdict, overview);
	if (overview->tuning_count)
		SAY(verdict,
		    "Launches of XLA's tuning, which this overview leaves out: %" PRIu64 ".",
		    overview->tuning_count);
	if (overview->is_thinned)
		g_ptr_array_insert(verdict->evidence, 0,
				   g_strdup("These are only a few launches of each kernel, so the "
					    "shares are not those of the whole run."));
}

void verdict_finish(struct verdict_text *verdict)
{
	g_free(verdict->title);
	g_ptr_array_unref(verdict->evidence);
}
