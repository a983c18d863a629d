/* A command line as the parser reads it, so that the Python package needs no parser of its own. */
#include "client/commands/commands.h"

#include "client/format/json_writer.h"

#define JSON_VERSION 1

int parsed_options_run(const struct options *options)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct json_writer json = json_begin_document(text, JSON_VERSION);

	json_string(&json, "mode", options->live ? "live" : options->trace ? "trace" : "profile");
	json_string(&json, "program", *options->command);
	json_strings(&json, "given", (char *const *)options->given->pdata, options->given->len);
	json_close(&json, "}\n");
	json_drain(&json, stdout);
	return EXIT_SUCCESS;
}
