#include "client/format/terms.h"

#include <glib.h>

/* Of whole words. The first that fits is taken. */
static const char *const nvidia_terms[][2] = {
	{ "a CU", "an SM" },
	{ "A CU", "An SM" },
	{ "a compute unit", "an SM" },
	{ "CU", "SM" },
	{ "CUs", "SMs" },
	{ "compute units", "SMs" },
	{ "CE", "SM" },
	{ "KVD", "L1" },
	{ "KSD", "Constant Cache" },
	{ "LLC", "L2" },
	{ "chip-wide cache", "L2 cache" },
	{ "PPU", "GPU" },
	{ "tensor cells", "tensor cores" },
	{ "Tensor Cell", "Tensor Core" },
	{ "Tensor Cells", "Tensor Cores" },
	{ "ICNLink", "NVLink" },
	/* One instruction keeps the cores busy for many cycles, so this is no measure of their use.
	 */
	{ "Tensor Pipe", "Tensor Instruction Rate" },
};

/* By a part of the name. Of each list, the first that fits is taken. */
static const char *const rates[][2] = {
	{ ".pct_of_peak_sustained_active",
	  ", as a share of the most possible while the unit had work" },
	{ ".pct_of_peak_sustained_elapsed", ", as a share of the most possible during the launch" },
	{ ".per_cycle_active", ", in an average cycle in which the unit had work" },
	{ ".per_cycle_elapsed", ", in an average cycle of the launch" },
	{ ".peak_sustained", ": the most possible in one cycle" },
	{ ".per_second", ", per second" },
	{ ".avg", ", as the mean of all such units" },
	{ ".max", ", in the unit with the most" },
	{ ".min", ", in the unit with the fewest" },
};

bool terms_are_nvidia(const Acu__Device *device)
{
	return g_str_equal(device->backend, "cuda");
}

static bool is_in_word(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

static const char *const *find_term(const char *at)
{
	for (size_t i = 0; i < G_N_ELEMENTS(nvidia_terms); i++)
		if (g_str_has_prefix(at, nvidia_terms[i][0]) &&
		    !is_in_word(at[strlen(nvidia_terms[i][0])]))
			return nvidia_terms[i];
	return NULL;
}

char *terms_translate(bool is_nvidia, const char *text)
{
	GString *translated = g_string_new(NULL);

	for (const char *at = text; *at;) {
		bool starts_word = at == text || !is_in_word(at[-1]);
		const char *const *term = is_nvidia && starts_word ? find_term(at) : NULL;

		g_string_append_len(translated, term ? term[1] : at, term ? -1 : 1);
		at += term ? strlen(term[0]) : 1;
	}
	return g_string_free(translated, false);
}

char *terms_describe(bool is_nvidia, const Acu__Column *column)
{
	g_autoptr(GString) text = g_string_new(column->description);
	size_t rate = 0;

	while (rate < G_N_ELEMENTS(rates) && !strstr(column->name, rates[rate][0]))
		rate++;
	if (g_str_has_suffix(column->name, ".sum"))
		g_string_replace(text, ", for each scheduler", "", 0);
	if (rate < G_N_ELEMENTS(rates) && text->len && !g_str_has_prefix(text->str, "Share of")) {
		g_string_replace(text, ", summed over cycles", "", 0);
		g_string_replace(text, ", per cycle", "", 0);
		g_string_replace(text, ", per second", "", 0);
		g_string_append(text, rates[rate][1]);
	}
	return terms_translate(is_nvidia, text->str);
}

char *terms_label(bool is_nvidia, const Acu__RowList *list, size_t index)
{
	g_autofree char *label = terms_translate(is_nvidia, list->metrics[index]->label);

	if (is_nvidia && g_str_has_prefix(label, "L2 ") && index + 1 < list->n_metrics) {
		g_autofree char *next = terms_translate(true, list->metrics[index + 1]->label);

		if (g_str_equal(label, next))
			return NULL;
	}
	return g_steal_pointer(&label);
}
