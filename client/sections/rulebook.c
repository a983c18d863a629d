#include "client/sections/rulebook.h"

#include "client/base/notice.h"
#include "client/sections/rule_names.h"
#include "proto/message.h"

struct merger {
	GPtrArray *values;
	GPtrArray *rules;
	/* The file that has each value's name, and each rule's identifier. */
	GHashTable *value_owners;
	GHashTable *rule_owners;
	size_t size;
};

/* False if an earlier file has the name. */
static bool claim(GHashTable *owners, char *name, Acu__Rulebook *file)
{
	if (!g_hash_table_contains(owners, name))
		g_hash_table_insert(owners, name, file);
	return g_hash_table_lookup(owners, name) == file;
}

static bool merge(struct merger *merger, Acu__Rulebook *file, const char *path)
{
	size_t size = merger->size + acu__rulebook__get_packed_size(file);

	if (size > RULES_MAX_BYTES) {
		notice(NOTICE_WARNING,
		       "With %s the rules take more than %d bytes. The file is left out.", path,
		       RULES_MAX_BYTES);
		return false;
	}
	merger->size = size;
	for (size_t i = 0; i < file->n_values; i++)
		if (claim(merger->value_owners, file->values[i]->name, file))
			g_ptr_array_add(merger->values, file->values[i]);
	for (size_t i = 0; i < file->n_rules; i++)
		if (claim(merger->rule_owners, file->rules[i]->identifier, file))
			g_ptr_array_add(merger->rules, file->rules[i]);
	return true;
}

Acu__Rulebook *rulebook_read(const GPtrArray *paths, const struct section_library *library)
{
	g_autoptr(GPtrArray) files =
		g_ptr_array_new_with_free_func((GDestroyNotify)rule_file_destroy);
	g_autoptr(GPtrArray) values = g_ptr_array_new();
	g_autoptr(GPtrArray) rules = g_ptr_array_new();
	g_autoptr(GHashTable) value_owners = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) rule_owners = g_hash_table_new(g_str_hash, g_str_equal);
	struct merger merger = { values, rules, value_owners, rule_owners, .size = 0 };
	Acu__Rulebook merged = ACU__RULEBOOK__INIT;

	for (guint i = 0; i < paths->len; i++) {
		struct rule_file *file = rule_file_read(paths->pdata[i]);

		if (file && merge(&merger, file->content, file->path))
			g_ptr_array_add(files, file);
		else
			rule_file_destroy(file);
	}
	merged.n_values = values->len;
	merged.values = (Acu__RuleValue **)values->pdata;
	merged.n_rules = rules->len;
	merged.rules = (Acu__Rule **)rules->pdata;
	rule_names_check(files, &merged, library);
	return message_copy(&merged.base);
}
