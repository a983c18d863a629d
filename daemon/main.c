#include <getopt.h>
#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>

#include "config.h"
#include "daemon/clocks/keeper.h"
#include "daemon/decoder/decoder.h"
#include "daemon/doctor/examiner.h"
#include "daemon/exporter/exporter.h"
#include "daemon/monitor/monitor.h"
#include "daemon/sampler/sampler.h"
#include "daemon/worker/worker.h"
#include "proto/protocol.h"

static const char usage[] =
	"Usage: acud [OPTION...]\n"
	"\n"
	"The daemon behind acu. As a service it serves every user of the machine.\n"
	"\n"
	"  --socket PATH   Listen here, unless systemd passes a socket (" SYSTEM_SOCKET ")\n"
	"  --config FILE   Who may do what (" INSTALL_CONFIG ")\n"
	"  --state FOLDER  For the journal of clock locks (/var/lib/acud)\n"
	"  --metrics-listen ADDRESS:PORT\n"
	"                  Serve /metrics there, for Prometheus\n"
	"  --check-config  Print the settings that would be used, or the first mistake, and exit\n"
	"  --recover       Release the clocks that a dead acud left locked, and exit\n"
	"  --embedded FD   Serve one client on this descriptor; acu does this by itself\n"
	"  --help          Show this text\n"
	"  --version       Show the version\n";

static void prepare_process(void)
{
	struct rlimit files;

	signal(SIGPIPE, SIG_IGN);
	/* A limit on the size of files then costs some passes, and not the session. */
	signal(SIGXFSZ, SIG_IGN);

	/* Each session takes descriptors in the monitor, and each process in its worker. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int misuse(const char *argument)
{
	if (argument)
		fprintf(stderr, "acud: cannot use the argument '%s'\n", argument);
	fputs(usage, stderr);
	return EXIT_BAD_SETTINGS;
}

static int run_with_number(int (*run)(int number), const char *text)
{
	guint64 number;

	return g_ascii_string_to_unsigned(text, 10, 0, INT_MAX, &number, NULL) ? run((int)number)
									       : misuse(text);
}

int main(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", required_argument, NULL, 'S' },
		{ "config", required_argument, NULL, 'c' },
		{ "state", required_argument, NULL, 'j' },
		{ "metrics-listen", required_argument, NULL, 'm' },
		{ "check-config", no_argument, NULL, 'k' },
		{ "recover", no_argument, NULL, 'r' },
		{ "embedded", required_argument, NULL, 'e' },
		{ "examine", required_argument, NULL, 'x' },
		{ "decode", required_argument, NULL, 'd' },
		{ "worker", required_argument, NULL, 'w' },
		{ "service-worker", required_argument, NULL, 'W' },
		{ "sampler", required_argument, NULL, 's' },
		{ "exporter", required_argument, NULL, 'X' },
		{ "clock-keeper", required_argument, NULL, 'K' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	struct monitor_options options = { .socket_path = SYSTEM_SOCKET };
	int (*job)(const struct monitor_options *) = monitor_run_service;

	prepare_process();
	for (int letter; (letter = getopt_long(argc, argv, "hv", known, NULL)) != -1;) {
		switch (letter) {
		case 'S':
			options.socket_path = optarg;
			break;
		case 'c':
			options.config_path = optarg;
			break;
		case 'j':
			options.state_folder = optarg;
			break;
		case 'm':
			options.metrics_address = optarg;
			break;
		case 'k':
			job = monitor_check_config;
			break;
		case 'r':
			job = monitor_recover;
			break;
		case 'e':
			return run_with_number(monitor_run_embedded, optarg);
		case 'x':
			return run_with_number(examiner_run, optarg);
		case 'd':
			return run_with_number(decoder_run, optarg);
		case 'w':
		case 'W':
			return worker_run(optarg, letter == 'W');
		case 's':
			return sampler_run(optarg);
		case 'X':
			return run_with_number(exporter_run, optarg);
		case 'K':
			return keeper_run(optarg);
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'v':
			puts("acud " ACU_VERSION);
			return EXIT_SUCCESS;
		default:
			return misuse(NULL);
		}
	}
	return optind < argc ? misuse(argv[optind]) : job(&options);
}
