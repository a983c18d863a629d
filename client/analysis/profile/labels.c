#include "client/analysis/profile/labels.h"

#include <stdbool.h>

#include "client/base/name_list.h"
#include "client/format/format.h"

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
/* These bound the time that comparing takes. Numbers tell the rest apart. */
#define WORDS_MAX 64
#define NAMESAKES_MAX 64
#define TELLING_WORD_BYTES 9
#define NAME_COLUMNS_MIN 16

/* They are in many templates' arguments, and do not say what a kernel does. */
static const char *const filler[] = {
	"void",
	"const",
	"unsigned",
	"anonymous",
	"namespace",
	"lambda",
	"operator",
	"type",
	"array",
	"enable_if",
	"TensorIteratorBase",
	"TensorIterator",
	"gpu_kernel_impl",
	"gpu_kernel_impl_nocast",
	"BinaryFunctor",
	"AUnaryFunctor",
	"BUnaryFunctor",
	"ReduceOp",
	"func_wrapper_t",
	"OpaqueType",
	"OffsetCalculator",
	"TrivialOffsetCalculator",
	"gpu_index_kernel",
	NULL,
};

struct variant {
	const struct kernel_names *names;
	/* Of its demangled name, in their order. */
	GPtrArray *words;
	/* Of struct variant: all that have its name. */
	GPtrArray *family;
	char *label;
};

static void variant_destroy(void *data)
{
	struct variant *variant = data;

	g_ptr_array_unref(variant->words);
	g_free(variant->label);
	g_free(variant);
}

/* Without namespaces. */
static GPtrArray *split_words(const struct kernel_names *names)
{
	GPtrArray *words = name_list_create();

	for (const char *at = names->demangled; *at && words->len < WORDS_MAX;) {
		size_t length = strspn(at, WORD_CHARACTERS);
		g_autofree char *word = g_strndup(at, length);

		at += MAX(length, 1);
		if (length && *at != ':' && !g_strv_contains(filler, word) &&
		    !g_str_equal(word, names->name))
			name_list_add(words, word);
	}
	return words;
}

/* A functor's name says more than a size does. Only a template's arguments count. */
static const char *find_telling_word(const struct variant *variant)
{
	const char *demangled = variant->names->demangled;
	const char *name = strstr(demangled, variant->names->name);

	if (!name || name[strlen(variant->names->name)] != '<')
		return NULL;
	for (guint i = 0; i < variant->words->len; i++) {
		const char *word = variant->words->pdata[i];

		if (strlen(word) >= TELLING_WORD_BYTES && !g_ascii_isdigit(*word))
			return word;
	}
	return NULL;
}

static bool has_all(const GPtrArray *words, const GPtrArray *wanted)
{
	for (guint i = 0; i < wanted->len; i++)
		if (!name_list_has(words, wanted->pdata[i]))
			return false;
	return true;
}

/* Adds a word that the namesake lacks, unless one is there. A type is taken before a number. */
static void set_apart(GPtrArray *picked, const GPtrArray *own, const GPtrArray *namesake)
{
	for (int takes_numbers = 0; takes_numbers < 2; takes_numbers++)
		for (guint i = 0; i < own->len && has_all(namesake, picked); i++)
			if (!name_list_has(namesake, own->pdata[i]) &&
			    (takes_numbers || !g_ascii_isdigit(*(char *)own->pdata[i])))
				g_ptr_array_add(picked, own->pdata[i]);
}

/* The name gives way before the words do, as its variants all share it. */
static char *compose(const struct variant *variant, size_t columns)
{
	g_autoptr(GPtrArray) picked = g_ptr_array_new();
	const char *telling = find_telling_word(variant);
	g_autoptr(GString) name = g_string_new(variant->names->name);

	if (telling)
		g_ptr_array_add(picked, (char *)telling);
	for (guint i = 0; i < MIN(variant->family->len, NAMESAKES_MAX); i++)
		set_apart(picked, variant->words,
			  ((struct variant *)variant->family->pdata[i])->words);
	if (!picked->len)
		return format_cut(name->str, columns);

	g_autofree char *joined = name_list_join(picked, ",");
	g_autoptr(GString) words = g_string_new(joined);
	if (name->len + words->len + strlen("<>") > columns) {
		g_string_replace(name, "_kernel", "", 0);
		g_string_replace(words, "_kernel_cuda", "", 0);
		g_string_replace(words, "_kernel_impl", "", 0);
	}

	size_t room = columns - strlen("<>");
	g_autofree char *stem =
		format_cut(name->str, MAX(room - MIN(words->len, room), NAME_COLUMNS_MIN));
	g_autofree char *rest = format_cut(words->str, room - format_width(stem));
	return g_strdup_printf("%s<%s>", stem, rest);
}

/* `uses` counts the variants that have come to each label. */
static char *make_unique(const struct variant *variant, size_t columns, GHashTable *uses)
{
	char *plain = compose(variant, columns);
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(uses, plain)) + 1;

	g_hash_table_insert(uses, plain, GUINT_TO_POINTER(number));
	if (number == 1)
		return g_strdup(plain);

	g_autofree char *mark = g_strdup_printf(" #%u", number);
	g_autofree char *shorter = compose(variant, columns - strlen(mark));
	return g_strconcat(shorter, mark, NULL);
}

GPtrArray *labels_make(const GArray *kernels, size_t columns)
{
	const struct kernel_names *all = (const struct kernel_names *)kernels->data;
	g_autoptr(GHashTable) variants =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, variant_destroy);
	g_autoptr(GHashTable) families = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							       (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *labels = name_list_create();

	for (guint i = 0; i < kernels->len; i++) {
		if (g_hash_table_contains(variants, all[i].demangled))
			continue;
		if (!g_hash_table_contains(families, all[i].name))
			g_hash_table_insert(families, (char *)all[i].name, g_ptr_array_new());

		struct variant *variant = g_new(struct variant, 1);
		*variant = (struct variant){ &all[i], split_words(&all[i]),
					     g_hash_table_lookup(families, all[i].name), NULL };
		g_ptr_array_add(variant->family, variant);
		g_hash_table_insert(variants, (char *)all[i].demangled, variant);
	}
	for (guint i = 0; i < kernels->len; i++) {
		struct variant *variant = g_hash_table_lookup(variants, all[i].demangled);

		if (!variant->label)
			variant->label = make_unique(variant, columns, uses);
		g_ptr_array_add(labels, g_strdup(variant->label));
	}
	return labels;
}
