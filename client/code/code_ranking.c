#include "client/code/code_ranking.h"

#include "proto/support/failure.h"

#define UNKNOWN_OPCODE "(unknown)"

enum grouping {
	BY_PLACE,
	BY_PLACE_AND_STALL,
	BY_OPCODE,
};

struct kind {
	const char *name;
	enum grouping grouping;
	const char *counted;
	/* It counts threads rather than warps, or only the samples at which nothing was issued. */
	bool is_second_count;
};

static const struct kind kinds[] = {
	{ "stalls", BY_PLACE_AND_STALL, "Samples", false },
	{ "not_issued_stalls", BY_PLACE_AND_STALL, "Samples", true },
	{ "executions", BY_PLACE, "Executed", false },
	{ "thread_executions", BY_PLACE, "Thread Executed", true },
	{ "opcodes", BY_OPCODE, "Executed", false },
	{ "thread_opcodes", BY_OPCODE, "Thread Executed", true },
};

static const struct kind *find_kind(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (g_str_equal(kinds[i].name, name))
			return &kinds[i];
	return NULL;
}

bool code_ranking_check_kind(const char *kind, GError **error)
{
	g_autoptr(GString) known = g_string_new(CODE_TABLE_SAMPLING);

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		g_string_append_printf(known, ", %s", kinds[i].name);
	return find_kind(kind) || g_str_equal(kind, CODE_TABLE_SAMPLING) ||
	       fail(error, "a code table's kind is one of %s", known->str);
}

static uint64_t count_of(const struct kind *kind, const struct code_counts *counts)
{
	if (kind->grouping == BY_PLACE_AND_STALL)
		return kind->is_second_count ? counts->not_issued_samples : counts->samples;
	return kind->is_second_count ? counts->thread_executed : counts->executed;
}

static void offer(struct code_ranking *ranking, struct code_ranking_row row)
{
	if (row.count)
		g_array_append_val(ranking->rows, row);
}

static int compare_rows(const void *first, const void *second)
{
	const struct code_ranking_row *a = first, *b = second;

	return (a->count < b->count) - (a->count > b->count);
}

static void rank_places(struct code_ranking *ranking, const struct kind *kind,
			const struct listing *listing)
{
	g_autoptr(GArray) places = listing_by_place(listing);

	for (guint i = 0; i < places->len; i++) {
		const struct line_total *place = &g_array_index(places, struct line_total, i);
		const struct instruction *first = place->instructions->pdata[0];

		if (kind->grouping == BY_PLACE)
			offer(ranking, (struct code_ranking_row){ first, NULL,
								  count_of(kind, &place->counts) });
		for (guint j = 0; kind->grouping != BY_PLACE && j < place->stalls->len; j++) {
			const struct stall_count *stall =
				&g_array_index(place->stalls, struct stall_count, j);

			offer(ranking, (struct code_ranking_row){
					       first, stall->reason,
					       kind->is_second_count ? stall->not_issued_samples
								     : stall->samples });
		}
	}
}

static void rank_opcodes(struct code_ranking *ranking, const struct kind *kind,
			 const struct listing *listing)
{
	g_autoptr(GArray) opcodes = listing_by_opcode(listing);
	uint64_t unknown = count_of(kind, &listing->total);

	for (guint i = 0; i < opcodes->len; i++) {
		const struct opcode_total *opcode = &g_array_index(opcodes, struct opcode_total, i);

		offer(ranking, (struct code_ranking_row){ NULL, opcode->opcode,
							  count_of(kind, &opcode->counts) });
		unknown -= count_of(kind, &opcode->counts);
	}
	if (opcodes->len)
		offer(ranking, (struct code_ranking_row){ NULL, UNKNOWN_OPCODE, unknown });
	else
		ranking->absence = listing->why_no_assembly;
}

bool code_ranking_init(struct code_ranking *ranking, const struct listing *listing,
		       const Acu__CodeTable *table)
{
	static const char *const subjects[] = { NULL, "Stall Reason", "Opcode" };
	const struct kind *kind = find_kind(table->kind);

	if (!kind)
		return false;

	bool is_sampled = kind->grouping == BY_PLACE_AND_STALL;
	*ranking =
		(struct code_ranking){ kind->grouping != BY_OPCODE,
				       subjects[kind->grouping],
				       kind->counted,
				       is_sampled ? "sample" : "inst",
				       g_array_new(false, false, sizeof(struct code_ranking_row)),
				       MAX(count_of(kind, &listing->total), 1),
				       is_sampled ? listing_why_unsampled(listing)
						  : listing->why_no_counts };
	if (ranking->absence)
		return true;
	if (kind->grouping == BY_OPCODE)
		rank_opcodes(ranking, kind, listing);
	else
		rank_places(ranking, kind, listing);
	g_array_sort(ranking->rows, compare_rows);
	if (table->rows)
		g_array_set_size(ranking->rows, MIN(ranking->rows->len, table->rows));
	return true;
}

void code_ranking_finish(struct code_ranking *ranking)
{
	g_array_unref(ranking->rows);
}
