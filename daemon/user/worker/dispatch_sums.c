#include "daemon/user/worker/dispatch_sums.h"

#include "daemon/base/demangle.h"
#include "daemon/base/kernel_totals.h"
#include "proto/protocol.h"

static char *label_of(const char *symbol)
{
	g_autofree char *demangled = demangle_full(symbol);
	g_autofree char *text = g_utf8_make_valid(demangled, -1);
	const char *end;

	/* It stops before a character that the limit would cut. */
	g_utf8_validate_len(text, strnlen(text, MONITORED_NAME_MAX_BYTES), &end);
	return g_strndup(text, end - text);
}

static Acu__KernelTotal *find_total(GPtrArray *totals, GHashTable *known, unsigned card,
				    const char *symbol)
{
	Acu__KernelTotal wanted = ACU__KERNEL_TOTAL__INIT;

	wanted.card = card;
	wanted.name = label_of(symbol);

	Acu__KernelTotal *total = g_hash_table_lookup(known, &wanted);
	if (total) {
		g_free(wanted.name);
		return total;
	}
	total = g_memdup2(&wanted, sizeof(wanted));
	g_hash_table_add(known, total);
	g_ptr_array_add(totals, total);
	return total;
}

GPtrArray *dispatch_sums_of(const Acu__TraceBatch *batch, const unsigned *cards)
{
	GPtrArray *totals = g_ptr_array_new_with_free_func(kernel_total_free);
	g_autoptr(GHashTable) known = kernel_total_set_create();
	Acu__KernelTotal **by_site = g_new0(Acu__KernelTotal *, batch->n_sites);

	for (size_t i = 0; i < batch->n_site_places; i++) {
		const Acu__TraceSite *site = batch->sites[batch->site_places[i]];
		Acu__KernelTotal **total = &by_site[batch->site_places[i]];

		if (site->kind != ACU__TRACE_KIND__TRACE_KERNEL)
			continue;
		if (!*total)
			*total = find_total(totals, known, cards[site->device], site->name);
		(*total)->dispatches++;
		(*total)->nanoseconds += batch->durations[i];
	}
	g_free(by_site);
	return totals;
}
