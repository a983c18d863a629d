#include "daemon/backends/cubin/disassembly.h"

#include <signal.h>
#include <sys/prctl.h>

#include "proto/support/failure.h"
#include "proto/support/prefixes.h"

#define PROGRAM "nvdisasm"
#define SECTION_DIRECTIVE ".section"
#define QUOTED_ERROR_MAX_BYTES 200
/* `(.L_x_7) or `(name) as an operand, or a bare label inside an expression. */
#define LABEL_PATTERN "(?|`\\(([^()]+)\\)|(\\.L_\\w+)(?:@srel)?)"

struct section {
	GPtrArray *instructions;
	/* The offset of each label. */
	GHashTable *labels;
};

/* Of paths, for g_ptr_array_unref(). */
static GPtrArray *find_programs(void)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) prefixes = g_ptr_array_copy((GPtrArray *)prefixes_list(), NULL, NULL);
	char *on_path = g_find_program_in_path(PROGRAM);

	if (on_path)
		g_ptr_array_add(paths, on_path);
	g_ptr_array_add(prefixes, "/usr/local/cuda");
	for (guint i = 0; i < prefixes->len; i++)
		prefixes_match(prefixes->pdata[i], "bin/" PROGRAM,
			       "{nvidia/*,triton/backends/nvidia}/bin/" PROGRAM, paths);
	return paths;
}

static gboolean replace_label(const GMatchInfo *match, GString *text, void *labels)
{
	g_autofree char *name = g_match_info_fetch(match, 1);
	void *offset;

	if (g_hash_table_lookup_extended(labels, name, NULL, &offset))
		g_string_append_printf(text, "0x%x", GPOINTER_TO_UINT(offset));
	else
		g_string_append(text, name);
	return false;
}

/* A page has offsets and no labels. */
static void end_section(struct section *section, const GRegex *label)
{
	for (guint i = 0; section->instructions && i < section->instructions->len; i++) {
		char *text = section->instructions->pdata[i];
		char *resolved =
			strchr(text, '`') || strstr(text, ".L_")
				? g_regex_replace_eval(label, text, -1, 0, 0, replace_label,
						       section->labels, NULL)
				: NULL;

		if (resolved) {
			section->instructions->pdata[i] = resolved;
			g_free(text);
		}
	}
	g_hash_table_remove_all(section->labels);
}

static void squeeze_spaces(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++)
		if (*from != ' ' || from[1] != ' ')
			*to++ = *from;
	*to = '\0';
}

/* `line` is what follows the opening of the comment that holds the offset. */
static void add_instruction(struct section *section, char *line)
{
	char *text;
	uint64_t offset = g_ascii_strtoull(line, &text, 16);

	if (!g_str_has_prefix(text, "*/") ||
	    offset != (uint64_t)section->instructions->len * INSTRUCTION_BYTES)
		return;
	text += strlen("*/");
	if (g_str_has_suffix(text, ";"))
		text[strlen(text) - 1] = '\0';
	squeeze_spaces(g_strstrip(text));
	g_ptr_array_add(section->instructions, g_strdup(text));
}

static void add_label(struct section *section, char *line)
{
	line[strlen(line) - 1] = '\0';
	g_hash_table_insert(section->labels, line,
			    GUINT_TO_POINTER(section->instructions->len * INSTRUCTION_BYTES));
}

static GHashTable *parse(char *output)
{
	GHashTable *sections = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						     (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GRegex) label = g_regex_new(LABEL_PATTERN, G_REGEX_RAW, 0, NULL);
	g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
	struct section section = { NULL, labels };

	for (char *line; (line = strsep(&output, "\n"));) {
		g_strstrip(line);
		if (g_str_has_prefix(line, SECTION_DIRECTIVE) &&
		    g_ascii_isspace(line[strlen(SECTION_DIRECTIVE)])) {
			char *name = g_strchug(line + strlen(SECTION_DIRECTIVE));

			end_section(&section, label);
			section.instructions = g_ptr_array_new_with_free_func(g_free);
			g_hash_table_insert(sections, g_strndup(name, strcspn(name, ",")),
					    section.instructions);
		} else if (section.instructions && g_str_has_prefix(line, "/*")) {
			add_instruction(&section, line + strlen("/*"));
		} else if (section.instructions && g_str_has_suffix(line, ":")) {
			add_label(&section, line);
		}
	}
	end_section(&section, label);
	return sections;
}

static void die_with_parent(void *unused)
{
	(void)unused;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static GHashTable *run(const char *program, const char *path, const char *symbols, GError **error)
{
	g_autofree char *output = NULL, *complaint = NULL;
	const char *command[] = {
		program, "--print-code", "--no-dataflow", "--cuda-function-index", symbols, path,
		NULL
	};
	g_autoptr(GError) why = NULL;
	int status;

	if (g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_DEFAULT, die_with_parent, NULL,
			 &output, &complaint, &status, &why) &&
	    !status)
		return parse(output);

	const char *cause = why ? why->message : g_strstrip(complaint);
	failure_set(error, "%s failed%s%.*s", program, *cause ? ": " : "",
		    (int)MIN(strcspn(cause, "\n"), QUOTED_ERROR_MAX_BYTES), cause);
	return NULL;
}

GHashTable *disassembly_run(const char *path, const char *symbols, GError **error)
{
	g_autoptr(GPtrArray) programs = find_programs();
	GHashTable *sections = NULL;

	/* One that is older than the binary refuses it. The first failure is the one to tell. */
	for (guint i = 0; !sections && i < programs->len; i++)
		sections = run(programs->pdata[i], path, symbols, error);
	if (sections)
		g_clear_error(error);
	else
		failure_set(error, PROGRAM " was not found; install Triton, put it on PATH or set "
					   "CUDA_HOME when profiling");
	return sections;
}
