#include "daemon/backends/cubin/cuda_code.h"

#include "daemon/backends/cubin/disassembly.h"
#include "daemon/backends/cubin/line_table.h"
#include "daemon/base/demangle.h"
#include "daemon/base/helper.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/prefixes.h"

#define INSTRUCTIONS_MAX (1U << 20)
/* It leaves acu room to give the files longer numbers. */
#define CODE_MAX_BYTES (MESSAGE_MAX_BYTES / 2)
/* It fills a section up, and never runs there. */
#define PADDING "NOP"

struct function {
	struct binary_symbol symbol;
	size_t length;
	Acu__Code code;
	/* Of Acu__SourceFile and of Acu__Subroutine. */
	GPtrArray *files;
	GPtrArray *subroutines;
};

/* Code that is inlined from these counts towards the line that calls it. */
static const char *const library_patterns[] = {
	"/usr/include/*",
	"/usr/local/cuda*/include/*",
	"*/targets/*-linux/include/*",
	"*/bin/../include/*",
	"*-packages/nvidia/*",
	"*-packages/torch/include/*",
	"*/torch/_inductor/runtime/*",
	"*/triton/language/*",
};

static bool is_library(const struct line_file *file)
{
	for (size_t i = 0; file && i < G_N_ELEMENTS(library_patterns); i++)
		if (g_pattern_match_simple(library_patterns[i], file->path))
			return true;
	return !file;
}

/* The innermost of the user's own lines, or else the outermost. */
static const struct line_row *own_row(const struct line_sequence *sequence,
				      const struct line_row *row)
{
	while (row->caller && (!row->line || is_library(row->file)))
		row = &sequence->rows[row->caller - 1];
	return row;
}

static uint32_t file_number(struct function *function, const struct line_file *file)
{
	Acu__SourceFile record = ACU__SOURCE_FILE__INIT;

	for (guint i = 0; i < function->files->len; i++)
		if (g_str_equal(((Acu__SourceFile *)function->files->pdata[i])->path, file->path))
			return i + 1;
	record.path = file->path;
	record.size = file->size;
	g_ptr_array_add(function->files, message_copy(&record.base));
	return function->files->len;
}

static size_t index_at(const struct function *function, uint64_t address)
{
	uint64_t start = function->symbol.start;

	return MIN((MAX(address, start) - start) / INSTRUCTION_BYTES, function->length);
}

static void take_lines(struct function *function, const struct line_sequence *sequence)
{
	for (size_t i = 0; i + 1 < sequence->row_count; i++) {
		size_t first = index_at(function, sequence->rows[i].address);
		size_t end = index_at(function, sequence->rows[i + 1].address);
		const struct line_row *row =
			first < end ? own_row(sequence, &sequence->rows[i]) : NULL;
		uint32_t file =
			row && row->file && row->line ? file_number(function, row->file) : 0;

		for (size_t at = first; file && at < end; at++) {
			function->code.files[at] = file;
			function->code.lines[at] = row->line;
		}
	}
}

static void on_sequence(const struct line_sequence *sequence, void *data)
{
	GPtrArray *functions = data;

	for (guint i = 0; i < functions->len; i++)
		if (((struct function *)functions->pdata[i])->symbol.section == sequence->section)
			take_lines(functions->pdata[i], sequence);
}

static void add_lines(const struct binary *binary, GPtrArray *functions)
{
	bool is_sound = line_table_read(binary, on_sequence, functions);

	for (guint i = 0; i < functions->len; i++) {
		struct function *function = functions->pdata[i];

		if (function->files->len)
			function->code.n_files = function->code.n_lines = function->length;
		else
			function->code.why_no_lines =
				is_sound ? "it was compiled without them; add -lineinfo"
					 : "the binary's line table cannot be read";
	}
}

static int compare_subroutines(const void *first, const void *second)
{
	const Acu__Subroutine *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

static void add_subroutines(const struct binary *binary, struct function *function)
{
	const struct binary_symbol *outer = &function->symbol;
	struct binary_symbol inner;

	for (size_t i = 0; i < binary->symbol_count; i++) {
		if (!binary_symbol_at(binary, i, &inner) || !inner.is_function ||
		    inner.section != outer->section || inner.start <= outer->start ||
		    inner.start - outer->start >= outer->size)
			continue;

		/* The compiler calls such a copy $CALLER$NAME. */
		const char *mark = strrchr(inner.name, '$');
		g_autofree char *name = demangle_full(mark ? mark + 1 : inner.name);
		Acu__Subroutine subroutine = ACU__SUBROUTINE__INIT;

		subroutine.offset = inner.start - outer->start;
		subroutine.name = name;
		g_ptr_array_add(function->subroutines, message_copy(&subroutine.base));
	}
	g_ptr_array_sort(function->subroutines, compare_subroutines);
	function->code.n_subroutines = function->subroutines->len;
	function->code.subroutines = (Acu__Subroutine **)function->subroutines->pdata;
}

static struct function *function_create(const struct binary *binary, uint32_t id,
					const struct binary_symbol *symbol)
{
	struct function *function = g_new(struct function, 1);

	*function = (struct function){ *symbol, symbol->size / INSTRUCTION_BYTES, ACU__CODE__INIT,
				       g_ptr_array_new_with_free_func(message_free),
				       g_ptr_array_new_with_free_func(message_free) };
	function->code.function = id;
	function->code.instruction_bytes = INSTRUCTION_BYTES;
	function->code.files = g_new0(uint32_t, function->length);
	function->code.lines = g_new0(uint32_t, function->length);
	add_subroutines(binary, function);
	return function;
}

static void function_destroy(void *data)
{
	struct function *function = data;

	g_free(function->code.files);
	g_free(function->code.lines);
	g_ptr_array_unref(function->files);
	g_ptr_array_unref(function->subroutines);
	g_free(function);
}

/* `files` is of Acu__SourceFile. */
static void send_code(struct helper *helper, const Acu__Code *code, const GPtrArray *files)
{
	Acu__DecodedFunction answer = ACU__DECODED_FUNCTION__INIT;
	Acu__Code sent = *code;

	if (acu__code__get_packed_size(code) > CODE_MAX_BYTES) {
		sent.n_assembly = 0;
		sent.why_no_assembly = "the function is too long for a report";
	}
	answer.code = &sent;
	answer.n_files = files->len;
	answer.files = (Acu__SourceFile **)files->pdata;
	helper_send(helper, &answer.base);
}

static void send_with_assembly(struct helper *helper, const struct function *function,
			       const GPtrArray *section, const GError *error)
{
	uint64_t first = function->symbol.start / INSTRUCTION_BYTES;
	Acu__Code code = function->code;

	if (section && first < section->len && function->length <= section->len - first) {
		code.assembly = (char **)section->pdata + first;
		code.n_assembly = function->length;
		while (code.n_assembly > 1 &&
		       g_str_equal(code.assembly[code.n_assembly - 1], PADDING))
			code.n_assembly--;
		code.n_files = code.n_lines = MIN(code.n_lines, code.n_assembly);
	} else {
		code.why_no_assembly = error ? error->message : "nvdisasm did not list all of it";
	}
	send_code(helper, &code, function->files);
}

static void decode_functions(struct helper *helper, const struct binary *binary, const char *path,
			     GPtrArray *functions)
{
	g_autoptr(GString) symbols = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	add_lines(binary, functions);
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];

		send_code(helper, &function->code, function->files);
		g_string_append_printf(symbols, "%s%zu", i ? "," : "", function->symbol.index);
	}

	g_autoptr(GHashTable) sections = disassembly_run(path, symbols->str, &error);
	for (guint i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];
		const char *name = binary_section_name(binary, function->symbol.section);

		send_with_assembly(helper, function,
				   sections ? g_hash_table_lookup(sections, name) : NULL, error);
	}
}

void cuda_code_decode(struct helper *helper, const Acu__DecodeRequest *request)
{
	g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(function_destroy);
	g_autoptr(GError) error = NULL;
	struct binary_symbol symbol;
	struct binary binary;
	bool is_open = binary_open(&binary, request->path, &error);

	prefixes_add(request->prefixes, request->n_prefixes);
	for (size_t i = 0; i < request->n_functions; i++) {
		const Acu__Function *wanted = request->functions[i];

		if (!is_open)
			backend_refuse_code(helper, wanted, error->message);
		else if (!binary_find_function(&binary, wanted->mangled, &symbol))
			backend_refuse_code(helper, wanted, "its binary does not list it");
		else if (symbol.size / INSTRUCTION_BYTES > INSTRUCTIONS_MAX)
			backend_refuse_code(helper, wanted, "it has over a million instructions");
		else
			g_ptr_array_add(functions, function_create(&binary, wanted->id, &symbol));
	}
	if (functions->len)
		decode_functions(helper, &binary, request->path, functions);
	binary_close(&binary);
}
