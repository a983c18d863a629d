#include "daemon/backends/cubin/disassembly.h"

#include <signal.h>
#include <sys/prctl.h>

#include "proto/support/failure.h"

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

static char *find_program(void)
{
	const char *const toolkits[] = { g_getenv("CUDA_HOME"), "/usr/local/cuda" };
	char *found = g_find_program_in_path(PROGRAM);

	for (size_t i = 0; !found && i < G_N_ELEMENTS(toolkits); i++) {
		g_autofree char *path =
			toolkits[i] ? g_build_filename(toolkits[i], "bin", PROGRAM, NULL) : NULL;

		found = path ? g_find_program_in_path(path) : NULL;
	}
	return found;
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

GHashTable *disassembly_run(const char *path, const char *symbols, GError **error)
{
	g_autofree char *program = find_program(), *output = NULL, *complaint = NULL;
	const char *command[] = {
		program, "--print-code", "--no-dataflow", "--cuda-function-index", symbols, path,
		NULL
	};
	g_autoptr(GError) why = NULL;
	int status;

	if (!program) {
		failure_set(error, PROGRAM " was not found; put it on PATH or set CUDA_HOME when "
					   "profiling");
		return NULL;
	}
	if (g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_DEFAULT, die_with_parent, NULL,
			 &output, &complaint, &status, &why) &&
	    !status)
		return parse(output);

	const char *cause = why ? why->message : g_strstrip(complaint);
	failure_set(error, "%s failed%s%.*s", program, *cause ? ": " : "",
		    (int)MIN(strcspn(cause, "\n"), QUOTED_ERROR_MAX_BYTES), cause);
	return NULL;
}
