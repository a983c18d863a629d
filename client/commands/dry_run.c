#include "client/commands/dry_run.h"

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/connection/connection.h"
#include "client/format/table.h"
#include "client/run/request.h"
#include "client/run/settings.h"
#include "proto/message.h"
#include "proto/text/printable.h"

#define FIRST_NUMBER_COLUMN 4

static void add_count(struct table *table, uint32_t count)
{
	g_autofree char *number = g_strdup_printf("%u", count);

	table_add(table, number);
}

static void append_forecast(GString *text, const Acu__DryRunAnswer *forecast, int mode)
{
	g_auto(GStrv) modes = g_strsplit(REPLAY_MODE_NAMES, "|", -1);
	struct table table;

	table_init(&table,
		   (const char *[]){ "Back End", "Chip", "Route", "Replay Mode", "Passes", "Runs",
				     NULL },
		   FIRST_NUMBER_COLUMN);
	for (size_t i = 0; i < forecast->n_chips; i++) {
		const Acu__ChipPlan *chip = forecast->chips[i];

		table_add(&table, chip->backend);
		table_add(&table, *chip->chip ? chip->chip : "?");
		table_add(&table, chip->route);
		table_add(&table, modes[mode]);
		add_count(&table, chip->passes);
		add_count(&table, chip->runs);
	}
	table_finish(&table, text, "");
	for (size_t i = 0; i < forecast->n_chips; i++) {
		if (!*forecast->chips[i]->why_no_route)
			continue;
		g_string_append_printf(text, "No counters on %s: ", forecast->chips[i]->backend);
		printable_append(text, forecast->chips[i]->why_no_route);
		g_string_append(text, ".\n");
	}
	for (size_t i = 0; i < forecast->n_unusable; i++) {
		printable_append(g_string_append(text, "Not available here: "),
				 forecast->unusable[i]);
		g_string_append(text, ".\n");
	}
	for (size_t i = 0; i < forecast->n_warnings; i++)
		notice(NOTICE_WARNING, "%s", forecast->warnings[i]);
}

int dry_run_append(GString *text, const struct options *options,
		   const struct section_library *library, const struct selection *selection,
		   GError **error)
{
	Acu__Settings *settings = settings_from_options(options, error);

	if (!settings)
		return EXIT_USAGE;

	struct event_base *loop = event_base_new();
	struct connection connection = { 0 };
	Acu__DryRun question = ACU__DRY_RUN__INIT;
	const Acu__SessionMessage *answer = NULL;

	question.request = request_make(settings, selection, library);
	question.chip = (char *)(options->chip ? options->chip : "");
	if (connection_open(&connection, loop, error))
		answer = connection_ask(&connection,
					&(Acu__ClientMessage)MESSAGE_WITH(
						ACU__CLIENT_MESSAGE, DRY_RUN, dry_run, &question),
					ACU__SESSION_MESSAGE__KIND_DRY_RUN, error);
	if (answer)
		append_forecast(text, answer->dry_run, options->replay_mode);

	int status = answer ? EXIT_SUCCESS : options->chip ? EXIT_USAGE : EXIT_FAILURE;
	connection_close(&connection);
	event_base_free(loop);
	message_free(question.request);
	message_free(settings);
	return status;
}
