#include "client/analysis/profile/advisor.h"

#include <math.h>

#include "client/base/notice.h"
#include "client/rules/scope.h"
#include "client/rules/template.h"
#include "client/sections/rulebook.h"

/* A place with less of the weight is one of many, and would send the reader astray. */
#define LEAST_PLACE_SHARE 0.05

struct advisor {
	const struct section_library *library;
	struct section_library own_library;

	/* For the current report, or NULL before its first launch. */
	const Acu__Rulebook *rules;
	struct vocabulary vocabulary;

	/* For the current launch. */
	struct listing *listing;
	GArray *advice;
	GPtrArray *refuted;
};

static const Acu__Rulebook no_rules = ACU__RULEBOOK__INIT;

static void advice_clear(void *data)
{
	struct advice *advice = data;

	g_free(advice->title);
	g_free(advice->evidence);
	g_free(advice->next_step);
}

struct advisor *advisor_create(const struct section_library *library)
{
	struct advisor *advisor = g_new0(struct advisor, 1);

	advisor->library = library;
	advisor->advice = g_array_new(false, false, sizeof(struct advice));
	g_array_set_clear_func(advisor->advice, advice_clear);
	advisor->refuted = g_ptr_array_new();
	return advisor;
}

static void forget_launch(struct advisor *advisor)
{
	g_array_set_size(advisor->advice, 0);
	g_ptr_array_set_size(advisor->refuted, 0);
	g_clear_pointer(&advisor->listing, listing_destroy);
}

void advisor_forget_report(struct advisor *advisor)
{
	forget_launch(advisor);
	vocabulary_finish(&advisor->vocabulary);
	advisor->rules = NULL;
}

void advisor_destroy(struct advisor *advisor)
{
	advisor_forget_report(advisor);
	if (advisor->library == &advisor->own_library)
		section_library_finish(&advisor->own_library);
	g_array_unref(advisor->advice);
	g_ptr_array_unref(advisor->refuted);
	g_free(advisor);
}

static const Acu__Rulebook *installed_rules(struct advisor *advisor)
{
	g_autoptr(GError) error = NULL;

	if (!advisor->library) {
		advisor->library = &advisor->own_library;
		if (!section_library_load(&advisor->own_library, &(struct options){ 0 }, &error))
			notice(NOTICE_WARNING, "There is no advice. %s", error->message);
	}
	return advisor->library->rules ? advisor->library->rules : &no_rules;
}

static const Acu__Rulebook *choose_rules(struct advisor *advisor, const Acu__Session *session)
{
	if ((advisor->library && advisor->library->has_user_folders) || !session->rules)
		return installed_rules(advisor);
	if (acu__rulebook__get_packed_size(session->rules) <= RULES_MAX_BYTES)
		return session->rules;
	notice(NOTICE_WARNING, "The report's rules take more than %d bytes, and are left out.",
	       RULES_MAX_BYTES);
	return &no_rules;
}

static const Acu__Section *find_section(const Acu__Rule *rule, const GPtrArray *sections)
{
	for (size_t i = 0; i < rule->n_section; i++)
		for (guint j = 0; j < sections->len; j++)
			if (g_str_equal(((Acu__Section *)sections->pdata[j])->identifier,
					rule->section[i]))
				return sections->pdata[j];
	return NULL;
}

static bool is_answered(const GArray *advice, const Acu__Rule *rule)
{
	for (guint i = 0; i < advice->len; i++)
		if (g_str_equal(g_array_index(advice, struct advice, i).rule->identifier,
				rule->identifier))
			return true;
	return false;
}

/* A rule that lacks an input neither holds nor is refuted, unless another condition fails. */
static bool holds(struct advisor *advisor, const Acu__Rule *rule, struct scope *scope)
{
	bool is_known = true;

	for (size_t i = 0; i < rule->n_when; i++) {
		double value = scope_evaluate(scope, rule->when[i]);

		if (value == 0) {
			g_ptr_array_add(advisor->refuted, (void *)rule);
			return false;
		}
		is_known &= !isnan(value);
	}
	return is_known;
}

static double weigh(const struct scope *launch, const GPtrArray *instructions, const char *weight)
{
	struct scope scope = { launch->vocabulary, launch->view, launch->listing, instructions,
			       .depth = 0 };
	double result = scope_evaluate(&scope, weight);

	scope_finish(&scope);
	return result;
}

static const struct instruction *find_worst(const struct scope *launch, const GPtrArray *place,
					    const char *weight)
{
	const struct instruction *worst = place->pdata[0];
	double greatest = 0;

	for (guint i = 0; i < place->len; i++) {
		double own = weigh(launch, &(GPtrArray){ place->pdata + i, 1 }, weight);

		if (own > greatest) {
			greatest = own;
			worst = place->pdata[i];
		}
	}
	return worst;
}

static void find_place(struct advice *advice, struct scope *launch)
{
	const char *weight = advice->rule->place->weight;
	double total = scope_evaluate(launch, weight), greatest = 0;
	const GPtrArray *found = NULL;

	/* An offset in a library's binary is of no use to anybody who calls it. */
	if (!(total > 0) || (launch->listing->owner.name && launch->listing->why_no_lines))
		return;

	g_autoptr(GArray) places = listing_by_place(launch->listing);
	for (guint i = 0; i < places->len; i++) {
		const GPtrArray *place = g_array_index(places, struct line_total, i).instructions;
		double own = weigh(launch, place, weight);

		if (own > greatest) {
			greatest = own;
			found = place;
		}
	}
	if (!found || greatest < LEAST_PLACE_SHARE * total)
		return;
	advice->place = found->pdata[0];
	advice->worst = find_worst(launch, found, weight);
	/* A place can outweigh the launch if others weigh less than nothing. */
	advice->share_pct = 100 * fmin(greatest / total, 1);
	advice->why_no_line = advice->place->file ? NULL : launch->listing->why_no_lines;
}

static double read_number(void *scope, const char *expression, GError **error)
{
	(void)error;
	return scope_evaluate(scope, expression);
}

static const char *choose_next_step(const Acu__Rule *rule, struct scope *scope)
{
	for (size_t i = 0; i < rule->n_cases; i++)
		if (fabs(scope_evaluate(scope, rule->cases[i]->when)) > 0)
			return rule->cases[i]->next_step;
	return rule->next_step;
}

static void apply(struct advisor *advisor, const Acu__Rule *rule, struct scope *scope,
		  const GPtrArray *sections)
{
	struct advice advice = { .rule = rule, .section = find_section(rule, sections) };

	if ((rule->n_section && !advice.section) || is_answered(advisor->advice, rule) ||
	    !holds(advisor, rule, scope))
		return;
	advice.title = template_fill(rule->title, read_number, scope, NULL);
	advice.evidence = template_fill(rule->evidence, read_number, scope, NULL);
	advice.next_step = template_fill(choose_next_step(rule, scope), read_number, scope, NULL);
	if (!advice.title || !advice.evidence || !advice.next_step) {
		advice_clear(&advice);
		return;
	}
	if (rule->place)
		find_place(&advice, scope);
	g_array_append_val(advisor->advice, advice);
}

const GArray *advisor_advise(struct advisor *advisor, const struct kernel_view *view,
			     const GPtrArray *sections)
{
	forget_launch(advisor);
	if (!sections->len)
		return advisor->advice;
	if (!advisor->rules) {
		advisor->rules = choose_rules(advisor, view->session);
		vocabulary_init(&advisor->vocabulary, advisor->rules);
	}
	advisor->listing = listing_create(view, LISTING_ACTIVE);

	struct scope scope = { &advisor->vocabulary, view, advisor->listing, .instructions = NULL };
	for (size_t i = 0; i < advisor->rules->n_rules; i++)
		apply(advisor, advisor->rules->rules[i], &scope, sections);
	scope_finish(&scope);
	return advisor->advice;
}

const GPtrArray *advisor_list_refuted(const struct advisor *advisor)
{
	return advisor->refuted;
}
