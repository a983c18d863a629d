#include "client/cli/trace_kinds.h"

#include "client/base/name_list.h"
#include "proto/support/failure.h"

#define KIND(NAME) (1U << ACU__TRACE_KIND__TRACE_##NAME)

static const char *const names[] = {
	[ACU__TRACE_KIND__TRACE_KERNEL] = "kernel",
	[ACU__TRACE_KIND__TRACE_COPY] = "copy",
	[ACU__TRACE_KIND__TRACE_FILL] = "fill",
	[ACU__TRACE_KIND__TRACE_RUNTIME] = "runtime",
	[ACU__TRACE_KIND__TRACE_DRIVER] = "driver",
	[ACU__TRACE_KIND__TRACE_SYNC] = "sync",
	[ACU__TRACE_KIND__TRACE_RANGE] = "range",
	[ACU__TRACE_KIND__TRACE_CONTEXT] = "context",
	[ACU__TRACE_KIND__TRACE_GAP] = "gap",
	[ACU__TRACE_KIND__TRACE_OPERATOR] = "operator",
	[ACU__TRACE_KIND__TRACE_ALLOCATION] = "allocation",
	[ACU__TRACE_KIND__TRACE_RELEASE] = "release",
};

const char *trace_kind_name(Acu__TraceKind kind)
{
	return (size_t)kind < COUNT_OF(names) ? names[kind] : "unknown";
}

static bool add_kind(uint32_t *kinds, const char *name, GError **error)
{
	for (unsigned kind = 0; kind < COUNT_OF(names); kind++) {
		if (kind != ACU__TRACE_KIND__TRACE_GAP && g_str_equal(name, names[kind])) {
			*kinds |= 1U << kind;
			return true;
		}
	}
	return fail(
		error,
		"--trace-kinds takes kernel, copy, fill, runtime, driver, sync, range, context, "
		"operator, allocation and release, not '%s'.",
		name);
}

bool trace_kinds_from_options(const struct options *options, uint32_t *kinds, GError **error)
{
	const uint32_t gaps = KIND(GAP);
	/* Calls cost the program most, and samples are shared out without them. */
	uint32_t needed = options->live
				  ? gaps | KIND(KERNEL) | KIND(COPY) | KIND(FILL) | KIND(CONTEXT)
				  : gaps;

	*kinds = options->trace  ? gaps | (gaps - 1) | KIND(ALLOCATION) | KIND(RELEASE)
		 : options->live ? needed
				 : 0;
	if (*kinds && options->callers == CALLERS_YES)
		*kinds |= KIND(OPERATOR);
	if (!options->trace_kinds)
		return true;

	g_autoptr(GPtrArray) chosen = name_list_split(options->trace_kinds);
	*kinds = needed;
	for (guint i = 0; i < chosen->len; i++)
		if (!add_kind(kinds, chosen->pdata[i], error))
			return false;
	return chosen->len || fail(error, "--trace-kinds names no kind.");
}
