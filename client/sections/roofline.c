#include "client/sections/roofline.h"

#include "client/sections/section.h"
#include "proto/message.h"
#include "proto/protocol.h"

/* Of one row. Each condition repeats those before it, and an expression has a limit. */
#define OPTIONS_MAX 16
#define ARCHITECTURE                                                             \
	"(10 * " ATTRIBUTE_PREFIX "compute_capability_major + " ATTRIBUTE_PREFIX \
	"compute_capability_minor)"

struct chart {
	Acu__Section *section;
	Acu__RowList *table;
	/* The names of its metrics start with this, and end with a number that counts up. */
	char *stem;
	unsigned count;
};

/* Returns its name, which the section owns. `fallback` may be NULL. */
static char *define(struct chart *chart, const char *expression, const char *fallback,
		    const char *unit)
{
	g_autofree char *name = g_strdup_printf("%s%u", chart->stem, ++chart->count);
	Acu__MetricDefinitions *all = chart->section->metric_definitions;
	Acu__MetricDefinition definition = ACU__METRIC_DEFINITION__INIT;

	definition.name = name;
	definition.n_expression = fallback ? 2 : 1;
	definition.expression = (char *[]){ (char *)expression, (char *)fallback };
	definition.unit = (char *)unit;
	definition.unlisted = true;
	all->metric_definitions = g_renew(Acu__MetricDefinition *, all->metric_definitions,
					  all->n_metric_definitions + 1);
	all->metric_definitions[all->n_metric_definitions] = message_copy(&definition.base);
	return all->metric_definitions[all->n_metric_definitions++]->name;
}

/* "CC_75" and "75" are both 75. */
static unsigned architecture_of(ProtobufCBinaryData word, unsigned fallback)
{
	g_autofree char *text = g_strndup(word.len ? (char *)word.data : "", word.len);
	const char *digits = strpbrk(text, G_CSET_DIGITS);

	return digits ? (unsigned)MIN(g_ascii_strtoull(digits, NULL, 10), G_MAXUINT16) : fallback;
}

/* An expression that is 1 on the chips that pass, and otherwise 0. For g_free(). */
static char *condition_of(const Acu__RowFilter *filter)
{
	if (!filter)
		return g_strdup("1");
	return g_strdup_printf("max(0, min(1, min(" ARCHITECTURE " + 1 - %u, %u - " ARCHITECTURE
			       ")))",
			       architecture_of(filter->min_arch, 0),
			       architecture_of(filter->max_arch, G_MAXUINT16) + 1);
}

/* It adds nothing where `condition` is 0, even if the chip lacks it. Elsewhere it must be there. */
static void add_conditional(struct chart *chart, GString *sum, const char *name,
			    const char *condition)
{
	g_autofree char *present = g_strdup_printf("%s * %s", name, condition);
	g_autofree char *lacking = g_strdup_printf("0 / (1 - %s)", condition);

	g_string_append_printf(sum, "%s%s", sum->len ? " + " : "",
			       define(chart, present, lacking, ""));
}

/*
 * Of a row and its options, the first whose filter the chip passes counts. Returns an expression
 * that is 1 if there is one, and otherwise 0, for g_free(); or NULL if the row always counts.
 */
static char *add_term(struct chart *chart, GString *sum, const Acu__Row *row)
{
	bool has_choice = row->n_options ||
			  (row->filter && (row->filter->min_arch.len || row->filter->max_arch.len));
	g_autoptr(GString) no_earlier = g_string_new(NULL);

	if (!has_choice)
		g_string_append_printf(sum, "%s%s", sum->len ? " + " : "", row->name);
	for (size_t i = 0; i <= MIN(row->n_options, OPTIONS_MAX); i++) {
		char *name = i ? row->options[i - 1]->name : row->name;
		g_autofree char *own = condition_of(i ? row->options[i - 1]->filter : row->filter);
		g_autofree char *condition = g_strconcat(no_earlier->str, own, NULL);

		if (has_choice)
			add_conditional(chart, sum, name, condition);
		g_string_append_printf(no_earlier, "(1 - %s) * ", own);
		section_add_hidden_row(chart->section, name);
	}
	return has_choice ? g_strdup_printf("1 - %s1", no_earlier->str) : NULL;
}

/* For g_free(). It has no value on a chip for which none of the rows is meant. */
static char *sum_of(struct chart *chart, Acu__Row *const *rows, size_t count)
{
	g_autoptr(GString) sum = g_string_new(NULL);
	g_autoptr(GString) counted = g_string_new("0");
	bool may_be_empty = true;

	for (size_t i = 0; i < count; i++) {
		g_autofree char *counts = add_term(chart, sum, rows[i]);

		if (counts)
			g_string_append_printf(counted, " + %s", define(chart, counts, NULL, ""));
		may_be_empty &= counts != NULL;
	}
	return may_be_empty ? g_strdup_printf("(%s) / min(1, %s)", sum->str, counted->str)
			    : g_strdup(sum->str);
}

/* NULL if the rate names nothing. */
static char *expression_of(struct chart *chart, const Acu__Rate *rate)
{
	const Acu__RatePerCycle *product = rate ? rate->value_cycles_per_second_expression : NULL;

	if (rate && rate->metric)
		return sum_of(chart, &rate->metric, 1);
	if (!product || !product->n_value_per_cycle_metrics || !product->cycles_per_second_metric)
		return NULL;

	g_autofree char *sum =
		sum_of(chart, product->value_per_cycle_metrics, product->n_value_per_cycle_metrics);
	g_autofree char *frequency = sum_of(chart, &product->cycles_per_second_metric, 1);
	return g_strdup_printf("(%s) * (%s)", sum, frequency);
}

static Acu__Row *add_row(struct chart *chart, const char *subject, const char *what, char *name)
{
	g_autofree char *label = g_strconcat(subject, ": ", what, NULL);
	Acu__Row row = ACU__ROW__INIT;

	row.label = label;
	row.name = name;
	return section_append_row(chart->table, &row);
}

/* Returns the name of its metric, or NULL. */
static const char *add_rate(struct chart *chart, Acu__Rate *rate, const char *subject,
			    const char *what, const char *unit)
{
	g_autofree char *expression = expression_of(chart, rate);

	if (!expression)
		return NULL;

	const Acu__Row *row = add_row(chart, subject, what, define(chart, expression, NULL, unit));
	message_free(rate->metric);
	rate->metric = message_copy(&row->base);
	return row->name;
}

static void add_pair(struct chart *chart, Acu__Rate *work_rate, Acu__Rate *traffic_rate,
		     const Acu__Caption *caption, bool is_peak)
{
	const char *subject = caption && *caption->label ? caption->label
			      : is_peak                  ? "Peak"
							 : "Achieved";
	const char *work = add_rate(chart, work_rate, subject, "Work", "operation/second");
	const char *traffic = add_rate(chart, traffic_rate, subject, "Traffic", "byte/second");

	if (!work || !traffic)
		return;

	g_autofree char *quotient = g_strconcat(work, " / ", traffic, NULL);
	add_row(chart, subject, is_peak ? "Ridge Point" : "Arithmetic Intensity",
		define(chart, quotient, NULL, "operation/byte"));
}

static void add_chart(struct chart *chart, Acu__BodyItem *item)
{
	const Acu__RooflineChart *written = item->roofline_chart;
	Acu__MetricDefinitions no_definitions = ACU__METRIC_DEFINITIONS__INIT;
	Acu__RowList table = ACU__ROW_LIST__INIT;

	table.label = written->label;
	if (!item->table)
		item->table = message_copy(&table.base);
	if (!chart->section->metric_definitions)
		chart->section->metric_definitions = message_copy(&no_definitions.base);
	chart->table = item->table;
	for (size_t i = 0; i < written->n_rooflines; i++)
		add_pair(chart, written->rooflines[i]->peak_work,
			 written->rooflines[i]->peak_traffic, written->rooflines[i]->options, true);
	for (size_t i = 0; i < written->n_achieved_values; i++)
		add_pair(chart, written->achieved_values[i]->achieved_work,
			 written->achieved_values[i]->achieved_traffic,
			 written->achieved_values[i]->options, false);
}

void roofline_define_metrics(Acu__Section *section)
{
	g_autofree char *stem = g_strconcat("derived__", section->identifier, "_", NULL);
	struct chart chart = {
		section, .stem = g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_')
	};

	for (size_t i = 0; i < section->n_body; i++)
		for (size_t j = 0; j < section->body[i]->n_items; j++)
			if (section->body[i]->items[j]->roofline_chart)
				add_chart(&chart, section->body[i]->items[j]);
}
