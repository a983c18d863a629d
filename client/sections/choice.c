#include "client/sections/choice.h"

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/sections/section.h"
#include "proto/filter/pattern.h"
#include "proto/support/failure.h"
#include "proto/text/nearest.h"

/* Says which options, not which values: scripts search every line for the names of metrics. */
static void tell_what_loses(const struct options *options)
{
	g_autoptr(GPtrArray) losses = name_list_create();

	if (options->sets->len && (options->sections->len || options->metrics->len))
		name_list_add(losses, "--set is ignored beside --section or --metrics");
	else if (options->sets->len > 1)
		name_list_add(losses, "only the last --set counts");
	if (options->sections->len > 1)
		name_list_add(losses, "only the last --section counts (join them with commas)");
	if (options->metrics->len > 1)
		name_list_add(losses, "only the last --metrics counts (join them with commas)");

	g_autofree char *text = name_list_join(losses, "; ");
	if (*text)
		notice(NOTICE_WARNING, "Some options are dropped: %s.", text);
}

static const char *last_or(const GPtrArray *values, const char *fallback)
{
	return values->len ? values->pdata[values->len - 1] : fallback;
}

bool choice_init(struct choice *choice, const struct options *options, GError **error)
{
	bool has_names = options->sections->len || options->metrics->len;

	*choice = (struct choice){
		has_names ? NULL : last_or(options->sets, options->live ? LIVE_SET : DEFAULT_SET),
		name_list_split(last_or(options->sections, "")),
		name_list_split(last_or(options->metrics, "")),
		.is_explicit = has_names || options->sets->len
	};
	if (has_names && !choice->section_items->len && !choice->metric_items->len)
		return fail(error, options->metrics->len ? "--metrics names no metric."
							 : "--section names no section.");
	tell_what_loses(options);
	return true;
}

void choice_finish(struct choice *choice)
{
	g_ptr_array_unref(choice->section_items);
	g_ptr_array_unref(choice->metric_items);
}

GPtrArray *choice_list_sets(const GPtrArray *sections)
{
	GPtrArray *sets = name_list_create();

	for (guint i = 0; i < sections->len; i++) {
		const Acu__Section *section = sections->pdata[i];

		for (size_t j = 0; j < section->n_sets; j++)
			name_list_add(sets, section->sets[j]->identifier);
	}
	name_list_sort(sets);
	return sets;
}

/* The exact name, or else one that differs only in case and underscores, as in older manuals. */
static const char *find_name(const char *wanted, const GPtrArray *names, const char *what,
			     GError **error)
{
	const char *nearest = name_list_nearest(names, wanted);

	if (name_list_has(names, wanted))
		return wanted;
	for (guint i = names->len; i-- > 0;)
		if (names_are_alike(wanted, names->pdata[i]))
			return names->pdata[i];
	if (nearest)
		failure_set(error, "There is no %s '%s'. The nearest is %s.", what, wanted,
			    nearest);
	else
		failure_set(error, "There is no %s '%s'. See --list-%ss.", what, wanted, what);
	return NULL;
}

static bool add_identifiers(GPtrArray *chosen, const char *item, const GPtrArray *identifiers,
			    GError **error)
{
	const char *expression = pattern_expression_of(item);

	/* Those that match as a whole, if there are any. */
	if (expression)
		return name_list_add_matches(chosen, expression, true, identifiers, error) > 0 ||
		       name_list_add_matches(chosen, expression, false, identifiers, error) > 0 ||
		       fail(error, "No section matches '%s'. See --list-sections.", expression);

	const char *identifier = find_name(item, identifiers, "section", error);
	if (identifier)
		name_list_add(chosen, identifier);
	return identifier != NULL;
}

GPtrArray *choice_pick_sections(const struct choice *choice, const GPtrArray *sections,
				GError **error)
{
	g_autoptr(GPtrArray) sets = choice_list_sets(sections);
	g_autoptr(GPtrArray) identifiers = g_ptr_array_new();
	g_autoptr(GPtrArray) chosen = name_list_create();
	const char *set = choice->set ? find_name(choice->set, sets, "set", error) : NULL;

	if (choice->set && !set)
		return NULL;
	for (guint i = 0; i < sections->len; i++)
		g_ptr_array_add(identifiers, ((Acu__Section *)sections->pdata[i])->identifier);
	for (guint i = 0; i < choice->section_items->len; i++)
		if (!add_identifiers(chosen, choice->section_items->pdata[i], identifiers, error))
			return NULL;

	GPtrArray *picked = g_ptr_array_new();
	for (guint i = 0; i < sections->len; i++)
		if (set ? section_is_in_set(sections->pdata[i], set)
			: name_list_has(chosen, identifiers->pdata[i]))
			g_ptr_array_add(picked, sections->pdata[i]);
	return picked;
}
