/* Every option of acud: for the parser, the help text, the manual and the shell's completion. */
#pragma once

#include <stdbool.h>

#include "daemon/root/supervisor/supervisor.h"
#include "proto/manual/option.h"

/* Strings point into argv. */
struct daemon_options {
	struct supervisor_options supervisor;
	bool check_config;
	bool recover;
	bool help;
	bool version;

	/* The roles that acu and acud start it in, each with its one argument. */
	const char *embedded;
	const char *doctor;
	const char *decoder;
	const char *device_count;
	const char *worker;
	const char *service_worker;
	const char *sampler;
	const char *exporter;
	const char *clock_keeper;
};

/* It has only flags and text, and only flags have letters. */
extern const struct option_entry daemon_option_table[];
extern const size_t daemon_option_count;
