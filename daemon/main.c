#include <getopt.h>
#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#include "config.h"
#include "daemon/monitor/monitor.h"
#include "daemon/sampler/sampler.h"
#include "daemon/worker/worker.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: acud --embedded FD\n"
	"\n"
	"The daemon behind acu, which starts it when it needs one.\n"
	"\n"
	"  --embedded FD  Serve the client connected to this descriptor, then exit\n"
	"  --help         Show this text\n"
	"  --version      Show the version\n";

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "embedded", required_argument, NULL, 'e' },
		{ "worker", required_argument, NULL, 'w' },
		{ "sampler", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	guint64 fd;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	switch (getopt_long(argc, argv, "hv", options, NULL)) {
	case 'e':
		if (g_ascii_string_to_unsigned(optarg, 10, 0, INT_MAX, &fd, NULL))
			return monitor_run((int)fd);
		break;
	case 'w':
		return worker_run(optarg);
	case 's':
		return sampler_run(optarg);
	case 'h':
		fputs(usage, stdout);
		return EXIT_SUCCESS;
	case 'v':
		puts("acud " ACU_VERSION);
		return EXIT_SUCCESS;
	}
	fputs(usage, stderr);
	return EXIT_USAGE;
}
