#include <getopt.h>
#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>

#include "config.h"
#include "daemon/exporter/exporter.h"
#include "daemon/option_table.h"
#include "daemon/root/clocks/clocks.h"
#include "daemon/root/sampler/sampler.h"
#include "daemon/user/helpers/helpers.h"
#include "daemon/user/worker/worker.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

/* getopt returns a letter, or this plus the row of a long option. */
#define FIRST_LONG_CODE 256

static void prepare_process(void)
{
	struct rlimit files;

	/* The driver would load whatever this names. */
	g_unsetenv("CUDA_INJECTION64_PATH");
	signal(SIGPIPE, SIG_IGN);
	/* A limit on the size of files then costs some passes, and not the session. */
	signal(SIGXFSZ, SIG_IGN);

	/* Each session takes descriptors in the supervisor, and each process in its worker. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

/*
 * A scheduler sends these to every process of a job, whose acu then needs acud most. All that works
 * for a session ends when acu hangs up.
 */
static void ignore_signals_to_jobs(void)
{
	static const int signals[] = {
		SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2
	};

	for (size_t i = 0; i < COUNT_OF(signals); i++)
		signal(signals[i], SIG_IGN);
}

static int misuse(const char *argument)
{
	if (argument)
		fprintf(stderr, "acud: cannot use the argument '%s'\n", argument);
	fputs("See acud --help.\n", stderr);
	return EXIT_BAD_SETTINGS;
}

/* False once getopt has named the mistake. */
static bool parse_options(struct daemon_options *options, int argc, char **argv)
{
	g_autoptr(GArray) names = g_array_new(true, true, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new(NULL);
	const struct option_entry *table = daemon_option_table;

	for (size_t i = 0; i < daemon_option_count; i++) {
		const struct option name = { table[i].name, table[i].kind != OPTION_FLAG, NULL,
					     FIRST_LONG_CODE + (int)i };

		if (table[i].name)
			g_array_append_val(names, name);
		if (table[i].letter)
			g_string_append_c(letters, table[i].letter);
	}

	const struct option *known = &g_array_index(names, struct option, 0);
	for (int code; (code = getopt_long(argc, argv, letters->str, known, NULL)) != -1;) {
		const struct option_entry *entry = table + MAX(code - FIRST_LONG_CODE, 0);

		if (code == '?')
			return false;
		while (code < FIRST_LONG_CODE && entry->letter != code)
			entry++;

		void *field = (char *)options + entry->offset;
		if (entry->kind == OPTION_FLAG)
			*(bool *)field = true;
		else
			*(const char **)field = optarg;
	}
	return true;
}

static int run_with_number(int (*run)(int number), const char *text)
{
	guint64 number;

	return g_ascii_string_to_unsigned(text, 10, 0, INT_MAX, &number, NULL) ? run((int)number)
									       : misuse(text);
}

static int finish_output(int status)
{
	g_autoptr(GError) error = NULL;

	if (failure_check_stdout(&error))
		return status;
	fprintf(stderr, "acud: %s\n", error->message);
	return EXIT_FAILURE;
}

static int run_job(const struct daemon_options *options)
{
	if (options->embedded || options->decoder || options->device_count ||
	    options->service_worker || options->worker || options->sampler || options->clock_keeper)
		ignore_signals_to_jobs();
	if (options->embedded)
		return run_with_number(supervisor_run_embedded, options->embedded);
	if (options->doctor)
		return run_with_number(doctor_run, options->doctor);
	if (options->decoder)
		return run_with_number(decoder_run, options->decoder);
	if (options->device_count)
		return run_with_number(device_count_run, options->device_count);
	if (options->exporter)
		return run_with_number(exporter_run, options->exporter);
	if (options->service_worker)
		return worker_run(options->service_worker, true);
	if (options->worker)
		return worker_run(options->worker, false);
	if (options->sampler)
		return sampler_run(options->sampler);
	if (options->clock_keeper)
		return clocks_run_keeper(options->clock_keeper);
	if (options->check_config)
		return finish_output(supervisor_check_config(&options->supervisor));
	if (options->recover)
		return supervisor_recover(&options->supervisor);
	return supervisor_run_service(&options->supervisor);
}

int main(int argc, char **argv)
{
	struct daemon_options options = { .supervisor.socket_path = SYSTEM_SOCKET };

	prepare_process();
	if (!parse_options(&options, argc, argv))
		return misuse(NULL);
	if (options.help) {
		puts("Usage: acud [OPTION]...\n"
		     "\n"
		     "The daemon behind acu. As a service it serves every user of the machine.");
		option_print_help(daemon_option_table, daemon_option_count);
		puts("\nSee man acud and man acud.conf.");
		return finish_output(EXIT_SUCCESS);
	}
	if (options.version) {
		puts("acud " ACU_VERSION);
		return finish_output(EXIT_SUCCESS);
	}
	return optind < argc ? misuse(argv[optind]) : run_job(&options);
}
