#include "proto/manual/template.h"

#include <glib.h>
#include <stdio.h>

#include "config.h"
#include "proto/manual/option.h"
#include "proto/manual/roff.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/macros.h"

static const struct {
	const char *name;
	const char *value;
} constants[] = {
	{ "VERSION", ACU_VERSION },           { "CONFIG", INSTALL_CONFIG },
	{ "SOCKET", SYSTEM_SOCKET },          { "AGENTDIR", INSTALL_AGENTDIR },
	{ "SECTIONDIR", INSTALL_SECTIONDIR },
};

/* `arguments` gives each long option's argument, and `long_forms` each short option's long one. */
static void completion_append_tables(GString *text, const struct option_entry *table, size_t count)
{
	g_autoptr(GString) long_forms = g_string_new(NULL);

	g_string_append(text, "local -A arguments=(\n");
	for (const struct option_entry *entry = table; entry < table + count; entry++) {
		if (!entry->name || !entry->help)
			continue;

		g_autofree char *argument = g_shell_quote(option_argument(entry));
		g_string_append_printf(text, "\t\t[--%s]=%s\n", entry->name, argument);
		if (entry->letter)
			g_string_append_printf(long_forms, "\t\t[-%c]=--%s\n", entry->letter,
					       entry->name);
	}
	g_string_append_printf(text, "\t)\n\tlocal -A long_forms=(\n%s\t)\n", long_forms->str);
}

static bool fill(const struct template_source *source, GString *text, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(constants); i++) {
		if (g_str_equal(name, constants[i].name)) {
			roff_append_literal(text, constants[i].value);
			return true;
		}
	}
	if (g_str_equal(name, "OPTIONS"))
		roff_append_options(text, source->options, source->option_count);
	else if (g_str_equal(name, "COMPLETION_TABLES"))
		completion_append_tables(text, source->options, source->option_count);
	else
		return source->fill && source->fill(text, name);
	return true;
}

static bool print_filled(const struct template_source *source, const char *path, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *template = NULL;

	if (!g_file_get_contents(path, &template, NULL, error))
		return false;

	/* Every second piece is a gap's name. */
	g_auto(GStrv) pieces = g_regex_split_simple("@([A-Z_]+)@", template, 0, 0);
	for (size_t i = 0; pieces[i]; i++) {
		if (i % 2 == 0)
			g_string_append(text, pieces[i]);
		else if (!fill(source, text, pieces[i]))
			return fail(error, "%s: nothing fills @%s@", path, pieces[i]);
		else if (g_str_has_suffix(text->str, "\n"))
			/* The gap's own line has an end too. */
			g_string_truncate(text, text->len - 1);
	}
	return (fputs(text->str, stdout) >= 0 && !fflush(stdout)) ||
	       fail(error, "cannot write the result");
}

int template_run(const struct template_source *source, int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (argc == 2 && print_filled(source, argv[1], &error))
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", error ? error->message : "Name one file to fill in.");
	return EXIT_FAILURE;
}
