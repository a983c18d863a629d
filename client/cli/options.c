#include "client/cli/options.h"

#include <inttypes.h>

#include "client/base/notice.h"
#include "client/cli/conflicts.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"
#include "proto/support/rank.h"
#include "proto/text/nearest.h"

#define DEFAULT_REPLAY_WINDOW 256
#define DEFAULT_SOURCE_LAUNCHES 2
#define DEFAULT_WATCHDOG_SECONDS 60

static void find_rank(struct options *options)
{
	char complaint[RANK_COMPLAINT_BYTES];
	Acu__Rank rank;

	options->has_other_ranks = rank_find(&rank, complaint) && rank.count != 1;
	options->rank = options->has_other_ranks ? rank.number : 0;
	options->kill = !options->has_other_ranks;
}

/* Not getopt_long(), which neither names the candidates of a prefix nor suggests a near name. */
struct parser {
	struct options *options;
	char **next;
	GError **error;
	/* The first option that was given and means nothing to monitoring. */
	const char *foreign_to_monitoring;
};

static void *field_of(struct options *options, const struct option_entry *entry)
{
	return (char *)options + entry->offset;
}

static bool read_choice(const char *text, const char *choices, int *value)
{
	g_auto(GStrv) words = g_strsplit(choices, "|", -1);

	for (int i = 0; words[i]; i++) {
		if (!g_ascii_strcasecmp(text, words[i])) {
			*value = i;
			return true;
		}
	}
	return false;
}

static bool read_boolean(const char *text, bool *value)
{
	int place = 0;
	bool is_read = read_choice(text, "no|yes|off|on|0|1|false|true", &place);

	*value = place % 2;
	return is_read;
}

static bool store(struct parser *parser, const struct option_entry *entry, char *text)
{
	void *field = field_of(parser->options, entry);

	g_ptr_array_add(parser->options->given, g_strconcat(entry->name, "=", text, NULL));
	switch (entry->kind) {
	case OPTION_FLAG:
	case OPTION_BOOLEAN:
		return read_boolean(text, field) ||
		       fail(parser->error, "--%s takes yes or no, not '%s'.", entry->name, text);
	case OPTION_NUMBER:
		return g_ascii_string_to_unsigned(text, 10, entry->minimum, entry->maximum, field,
						  NULL) ||
		       fail(parser->error,
			    "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'.",
			    entry->name, entry->minimum, entry->maximum, text);
	case OPTION_CHOICE:
		return read_choice(text, entry->argument, field) ||
		       fail(parser->error, "--%s takes %s, not '%s'.", entry->name, entry->argument,
			    text);
	case OPTION_LIST:
		g_ptr_array_add(*(GPtrArray **)field, text);
		break;
	default:
		*(const char **)field = text;
	}
	return *text || fail(parser->error, "--%s needs a value that is not empty.", entry->name);
}

static bool suits_monitoring(struct options *options, const void *field)
{
	return field == &options->monitor || field == &options->monitor_environment ||
	       field == &options->help || field == &options->version;
}

/* `attached` is the value written in the same word, or NULL. */
static bool apply(struct parser *parser, const struct option_entry *entry, char *attached)
{
	if (!parser->foreign_to_monitoring &&
	    !suits_monitoring(parser->options, field_of(parser->options, entry)))
		parser->foreign_to_monitoring = entry->name;
	if (entry->offset == offsetof(struct options, range_includes))
		parser->options->include_option = entry->name;
	if (entry->offset == offsetof(struct options, range_excludes))
		parser->options->exclude_option = entry->name;
	if (attached)
		return store(parser, entry, attached);
	if (entry->kind == OPTION_FLAG)
		return store(parser, entry, "yes");
	if (!*parser->next)
		return fail(parser->error, "--%s needs a value.", entry->name);
	return store(parser, entry, *parser->next++);
}

/* For an option of the vendor's tool that acu lacks, where a near name would mislead. */
static const char *why_unsupported(const char *name)
{
	if (g_str_equal(name, "rule") || g_str_equal(name, "list-rules") ||
	    g_str_equal(name, "apply-rules"))
		return "acu applies the rules of each section that it collects. Put your own "
		       ".rules file in a --section-folder";
	if (g_str_equal(name, "stats-rule") || g_str_equal(name, "stats-rule-output"))
		return "acu runs no Python rules. Put a .rules file in a --section-folder, or read "
		       "--json";
	return NULL;
}

static const struct option_entry *find_long(const char *name, GError **error)
{
	g_autoptr(GString) candidates = g_string_new(NULL);
	const struct option_entry *found = NULL;
	bool is_ambiguous = false;
	struct nearest nearest;

	nearest_init(&nearest, name);
	for (const struct option_entry *entry = option_table; entry < option_table + option_count;
	     entry++) {
		if (!entry->name)
			continue;
		if (g_str_equal(entry->name, name))
			return entry;
		nearest_offer(&nearest, entry->name);
		if (!g_str_has_prefix(entry->name, name))
			continue;
		g_string_append_printf(candidates, "%s--%s", found ? ", " : "", entry->name);
		is_ambiguous |= found && found->offset != entry->offset;
		found = entry;
	}
	if (is_ambiguous)
		failure_set(error, "Option --%s is ambiguous: %s.", name, candidates->str);
	else if (!found && why_unsupported(name))
		failure_set(error, "Option --%s is not supported: %s.", name,
			    why_unsupported(name));
	else if (!found && nearest.best)
		failure_set(error, "Unknown option --%s. Did you mean --%s?", name, nearest.best);
	else if (!found)
		failure_set(error, "Unknown option --%s. See acu --help.", name);
	return is_ambiguous ? NULL : found;
}

static bool parse_long(struct parser *parser, char *word)
{
	char *equals = strchr(word, '=');
	g_autofree char *name = equals ? g_strndup(word, equals - word) : g_strdup(word);
	const struct option_entry *entry = find_long(name, parser->error);

	return entry && apply(parser, entry, equals ? equals + 1 : NULL);
}

static bool parse_letters(struct parser *parser, char *word)
{
	for (char *letter = word; *letter; letter++) {
		const struct option_entry *entry = option_table;

		while (entry < option_table + option_count && entry->letter != *letter)
			entry++;
		if (entry == option_table + option_count)
			return fail(parser->error, "Unknown option -%s. See acu --help.", word);
		if (entry->kind != OPTION_FLAG)
			return apply(parser, entry,
				     letter[1] ? letter + 1 + (letter[1] == '=') : NULL);
		apply(parser, entry, NULL);
	}
	return true;
}

static bool check_monitoring(const struct options *options, const char *foreign, GError **error)
{
	if (!options->monitor && !options->monitor_environment)
		return true;
	if (foreign)
		return fail(error, "--%s cannot be used with --%s, which only counts dispatches.",
			    foreign, options->monitor ? "monitor" : "monitor-environment");
	if (options->monitor_environment && (options->monitor || *options->command))
		return fail(error, "--monitor-environment runs no program; --monitor does.");
	return true;
}

/* MPI lets a rank start only once, and acu cannot restart the job from within. */
static void replay_within_one_run(struct options *options)
{
	bool is_by_range = replay_mode_measures_ranges(options->replay_mode);

	notice(NOTICE_WARNING,
	       "One rank cannot run its job again, so %s are replayed instead. For application "
	       "replay, put acu in front of the launcher.",
	       is_by_range ? "ranges" : "kernels");
	options->replay_mode = replay_mode_within_one_run(options->replay_mode);
}

/* --group-by asks for the overview, unless a web page takes its place. */
static bool settle_grouping(struct options *options, GError **error)
{
	if (options->grouping == GROUPING_COUNT) {
		options->grouping = GROUPING_KERNEL;
		return true;
	}
	if (options->compared->len)
		return fail(error, "--group-by cannot be used with --diff.");
	if (options->page == PAGE_UNSET && !(options->html_path && !options_want_page(options)))
		options->page = PAGE_OVERVIEW;
	options->track_ranges |= options->grouping == GROUPING_RANGE;
	return options->page == PAGE_OVERVIEW || options->html_path ||
	       fail(error, "--group-by is for --page overview and --html.");
}

static bool settle_callers(struct options *options, GError **error)
{
	bool groups = options->grouping != GROUPING_KERNEL && options->grouping != GROUPING_RANGE;
	const char *user = options->operator_name ? "operator"
			   : options->module      ? "module"
			   : groups               ? "group-by"
						  : NULL;

	if (user && options->callers == CALLERS_NO)
		return fail(error, "--%s needs the callers, and cannot be used with --callers no.",
			    user);
	if (user)
		options->callers = CALLERS_YES;
	return true;
}

bool options_parse(struct options *options, int argc, char **argv, GError **error)
{
	struct parser parser = { options, argv + MIN(argc, 1), error, NULL };
	bool options_have_ended = false;

	*options = (struct options){ .profile_from_start = true,
				     .check_exit_code = true,
				     .include_option = "hgtx-include",
				     .exclude_option = "hgtx-exclude",
				     .replay_window = DEFAULT_REPLAY_WINDOW,
				     .source_launches = DEFAULT_SOURCE_LAUNCHES,
				     .replay_host_mib = REPLAY_HOST_MIB_UNSET,
				     .match = ACU__SETTINGS__MATCH__GRID,
				     .watchdog_seconds = DEFAULT_WATCHDOG_SECONDS,
				     .sampling_interval = SAMPLING_INTERVAL_UNSET,
				     .grouping = GROUPING_COUNT,
				     .page = PAGE_UNSET,
				     .given = g_ptr_array_new_with_free_func(g_free) };
	find_rank(options);
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].kind == OPTION_LIST &&
		    !*(void **)field_of(options, &option_table[i]))
			*(GPtrArray **)field_of(options, &option_table[i]) = g_ptr_array_new();

	while (*parser.next) {
		char *word = *parser.next;
		bool is_option = !options_have_ended && word[0] == '-' && word[1];
		GPtrArray *reports = options->compared->len ? options->compared : options->imports;

		if (!is_option && !reports->len)
			break;
		parser.next++;
		if (!is_option)
			g_ptr_array_add(reports, word);
		else if (g_str_equal(word, "--"))
			options_have_ended = true;
		else if (!(word[1] == '-' ? parse_long(&parser, word + 2)
					  : parse_letters(&parser, word + 1)))
			return false;
	}
	options->arguments = argv + MIN(argc, 1);
	options->command = parser.next;
	if (!settle_grouping(options, error) || !settle_callers(options, error))
		return false;
	options->trace |= (!options->live &&
			   (options->trace_kinds || options->timeline_path || options->pid)) ||
			  options->repeat_for || options->page == PAGE_SUMMARY ||
			  options->page == PAGE_TRACE;
	if (options->has_other_ranks && replay_mode_reruns(options->replay_mode) && !options->trace)
		replay_within_one_run(options);
	return check_monitoring(options, parser.foreign_to_monitoring, error) &&
	       conflicts_check(options, error);
}

void options_finish(struct options *options)
{
	g_clear_pointer(&options->given, g_ptr_array_unref);
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].kind == OPTION_LIST)
			g_clear_pointer((GPtrArray **)field_of(options, &option_table[i]),
					g_ptr_array_unref);
}

bool options_want_page(const struct options *options)
{
	return options->csv || options->csv_path || options->json || options->summary ||
	       options->page != PAGE_UNSET ||
	       !(options->export_path || options->html_path || options->timeline_path);
}
