/* --dry-run: what a session would take, without the program. */
#include "client/commands/commands.h"

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/connection/connection.h"
#include "client/format/table.h"
#include "client/run/settings.h"
#include "proto/text/printable.h"

#define JSON_VERSION 1

static void append_chips(struct table *table, const Acu__DryRunAnswer *answer, int mode)
{
	g_auto(GStrv) modes = g_strsplit(REPLAY_MODE_NAMES, "|", -1);

	table_begin(table);
	for (size_t i = 0; i < answer->n_chips; i++) {
		const Acu__ChipPlan *chip = answer->chips[i];
		const char *unknown = table->format == OUTPUT_TEXT ? "?" : NULL;

		table_add(table, (struct cell[]){ TEXT_CELL(chip->backend),
						  TEXT_CELL(*chip->chip ? chip->chip : unknown),
						  TEXT_CELL(chip->route), TEXT_CELL(modes[mode]),
						  COUNT_CELL(chip->passes), COUNT_CELL(chip->runs),
						  TEXT_CELL(*chip->why_no_route ? chip->why_no_route
										: NULL) });
	}
	table_end(table, "");
}

static void print_answer(const Acu__DryRunAnswer *answer, const struct options *options)
{
	static const struct column columns[] = {
		{ "Back End", "backend", .text_heading = "Back End" },
		{ "Chip", "chip", .text_heading = "Chip" },
		{ "Route", "route", .text_heading = "Route" },
		{ "Replay Mode", "replay_mode", .text_heading = "Replay Mode" },
		{ "Passes", "passes", "Passes", .is_number = true },
		{ "Runs", "runs", "Runs", .is_number = true },
		{ "No Counters", .json_key = "no_counters" },
	};
	/* A file that the options name is for the real run. */
	enum output_format format = options->csv_path ? OUTPUT_TEXT : output_format_of(options);
	g_autoptr(GString) text = g_string_new(NULL);
	struct json_writer json = { text, .is_first = true };

	if (format == OUTPUT_JSON) {
		json = json_begin_document(text, JSON_VERSION);
		json_strings(&json, "unavailable", answer->unusable, answer->n_unusable);
		json_open(&json, "chips", "[");
	}
	append_chips(&TABLE(format, &json, columns), answer, options->replay_mode);
	if (format == OUTPUT_JSON)
		json_close(&json, "]}\n");
	for (size_t i = 0; format == OUTPUT_TEXT && i < answer->n_chips; i++) {
		if (!*answer->chips[i]->why_no_route)
			continue;
		g_string_append_printf(text, "No counters on %s: ", answer->chips[i]->backend);
		printable_append(text, answer->chips[i]->why_no_route);
		g_string_append(text, ".\n");
	}
	for (size_t i = 0; i < answer->n_unusable; i++) {
		if (format == OUTPUT_CSV)
			notice(NOTICE_PROGRESS, "Not available here: %s", answer->unusable[i]);
		if (format != OUTPUT_TEXT)
			continue;
		printable_append(g_string_append(text, "Not available here: "),
				 answer->unusable[i]);
		g_string_append(text, ".\n");
	}
	for (size_t i = 0; i < answer->n_warnings; i++)
		notice(NOTICE_WARNING, "%s", answer->warnings[i]);
	fputs(text->str, stdout);
}

int dry_run_run(struct command *command, GError **error)
{
	const struct options *options = command->options;
	Acu__DryRun question = ACU__DRY_RUN__INIT;
	auto_message Acu__Settings *settings = NULL;
	struct selection selection;

	if (selection_make(&selection, &command->choice, &command->scope, error))
		settings = settings_from_options(options, error);
	if (settings)
		question.request =
			settings_make_request(settings, &selection, command->scope.library);
	selection_finish(&selection);
	if (!question.request)
		return EXIT_USAGE;
	question.chip = (char *)(options->chip ? options->chip : "");

	auto_message Acu__SessionMessage *answer =
		connection_ask_once(CLIENT_MESSAGE(DRY_RUN, dry_run, &question),
				    ACU__SESSION_MESSAGE__KIND_DRY_RUN, error);
	message_free(question.request);
	if (!answer)
		return options->chip ? EXIT_USAGE : EXIT_FAILURE;
	print_answer(answer->dry_run, options);
	return EXIT_SUCCESS;
}
