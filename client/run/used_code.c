#include "client/run/used_code.h"

#include "client/report/code_store.h"

#define TEXT_CHUNK_BYTES 4096

void used_code_init(struct used_code *used)
{
	*used = (struct used_code){ g_string_chunk_new(TEXT_CHUNK_BYTES),
				    g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
				    g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
							  NULL) };
}

void used_code_finish(struct used_code *used)
{
	g_hash_table_unref(used->functions);
	g_hash_table_unref(used->backends);
	g_hash_table_unref(used->symbols);
	g_string_chunk_free(used->texts);
}

static void note_kernel(struct used_code *used, const Acu__Kernel *kernel)
{
	for (size_t i = 0; i < kernel->source_counters->n_functions; i++) {
		const Acu__FunctionCounters *counters = kernel->source_counters->functions[i];
		const struct used_function function = {
			code_key(counters->binary, counters->function), counters->binary,
			counters->function,
			g_hash_table_lookup(used->symbols, GUINT_TO_POINTER(counters->function)),
			g_hash_table_lookup(used->backends, GUINT_TO_POINTER(kernel->device))
		};

		if (function.symbol && function.backend &&
		    !g_hash_table_contains(used->functions, &function))
			g_hash_table_add(used->functions, g_memdup2(&function, sizeof(function)));
	}
}

void used_code_note(struct used_code *used, const Acu__Record *record)
{
	if (record->kind_case == ACU__RECORD__KIND_FUNCTION)
		g_hash_table_insert(used->symbols, GUINT_TO_POINTER(record->function->id),
				    g_string_chunk_insert(used->texts, record->function->mangled));
	else if (record->kind_case == ACU__RECORD__KIND_DEVICE)
		g_hash_table_insert(used->backends, GUINT_TO_POINTER(record->device->id),
				    g_string_chunk_insert(used->texts, record->device->backend));
	else if (record->kind_case == ACU__RECORD__KIND_KERNEL && record->kernel->source_counters)
		note_kernel(used, record->kernel);
}

static int compare_functions(const void *first, const void *second)
{
	const struct used_function *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->key > b->key) - (a->key < b->key);
}

GPtrArray *used_code_list(const struct used_code *used)
{
	GPtrArray *list = g_ptr_array_new();
	GHashTableIter iterator;
	void *function;

	g_hash_table_iter_init(&iterator, used->functions);
	while (g_hash_table_iter_next(&iterator, &function, NULL))
		g_ptr_array_add(list, function);
	g_ptr_array_sort(list, compare_functions);
	return list;
}
