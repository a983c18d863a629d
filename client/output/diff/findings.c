#include "client/output/diff/findings.h"

#include <math.h>

#include "client/analysis/profile/advisor.h"
#include "client/analysis/profile/rows.h"
#include "client/format/terms.h"

struct fault {
	char *rule;
	/* Of the form of the rule that first held. */
	char *key;
	char *title;
	uint64_t count;
};

struct findings {
	GArray *faults;
	/* The keys of the rules that some launch has refuted. */
	GHashTable *refuted;
	uint64_t launch_count;
	double waste_sums[WASTE_COUNT];
	uint64_t waste_count;
};

static void fault_clear(void *data)
{
	g_free(((struct fault *)data)->rule);
	g_free(((struct fault *)data)->key);
	g_free(((struct fault *)data)->title);
}

struct findings *findings_create(void)
{
	struct findings *findings = g_new0(struct findings, 1);

	findings->faults = g_array_new(false, false, sizeof(struct fault));
	g_array_set_clear_func(findings->faults, fault_clear);
	findings->refuted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return findings;
}

void findings_destroy(void *findings)
{
	g_array_unref(((struct findings *)findings)->faults);
	g_hash_table_unref(((struct findings *)findings)->refuted);
	g_free(findings);
}

static struct fault *find_fault(const struct findings *findings, const char *rule)
{
	for (guint i = 0; i < findings->faults->len; i++)
		if (g_str_equal(g_array_index(findings->faults, struct fault, i).rule, rule))
			return &g_array_index(findings->faults, struct fault, i);
	return NULL;
}

static double excess(uint64_t taken, uint64_t ideal)
{
	return (double)(taken - MIN(taken, ideal));
}

/* A rule may have several forms, for different inputs. */
static char *key_of(const Acu__Rule *rule)
{
	return g_strconcat(rule->identifier, " ", rule->title, NULL);
}

void findings_add(struct findings *findings, const struct kernel_view *view,
		  const GPtrArray *refuted)
{
	g_autoptr(Listing) listing = listing_create(view, LISTING_ACTIVE);
	const struct code_counts *total = &listing->total;

	/* Without counters, most rules are silent, which says nothing of the kernel. */
	findings->launch_count += !kernel_value(view, COMPUTE_METRIC).absence;
	for (guint i = 0; i < refuted->len; i++)
		g_hash_table_add(findings->refuted, key_of(refuted->pdata[i]));
	for (guint i = 0; i < view->advice->len; i++) {
		const struct advice *advice = &g_array_index(view->advice, struct advice, i);
		struct fault *known = find_fault(findings, advice->rule->identifier);

		if (known)
			known->count++;
		else if (!advice->rule->informational)
			g_array_append_vals(
				findings->faults,
				&(struct fault){
					g_strdup(advice->rule->identifier), key_of(advice->rule),
					terms_translate(terms_are_nvidia(view->device->record),
							advice->title),
					1 },
				1);
	}
	if (listing->why_no_accesses)
		return;
	findings->waste_count++;
	findings->waste_sums[WASTE_SECTORS] +=
		excess(total->global_sectors, total->ideal_global_sectors);
	findings->waste_sums[WASTE_CONFLICTS] +=
		excess(total->shared_wavefronts, total->ideal_shared_wavefronts);
}

static bool is_usual(const struct findings *findings, const struct fault *fault)
{
	return fault && 2 * fault->count >= findings->launch_count;
}

GPtrArray *findings_beyond(const struct findings *findings, const struct findings *other)
{
	GPtrArray *titles = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; findings && other && i < findings->faults->len; i++) {
		const struct fault *own = &g_array_index(findings->faults, struct fault, i);

		if (is_usual(findings, own) && g_hash_table_contains(other->refuted, own->key) &&
		    !is_usual(other, find_fault(other, own->rule)))
			g_ptr_array_add(titles, g_strdup_printf("%s [%s]", own->title, own->rule));
	}
	return titles;
}

struct metric_value findings_waste(const struct findings *findings, enum waste waste,
				   uint64_t *count)
{
	static const char *const names[] = { "Excess sectors", "Bank conflicts" };

	*count = findings ? findings->waste_count : 0;
	return (struct metric_value){ names[waste], "",
				      *count ? findings->waste_sums[waste] / (double)*count : NAN,
				      .absence = *count ? NULL : "accesses were not counted" };
}
