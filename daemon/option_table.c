#include "daemon/option_table.h"

#include "config.h"
#include "proto/protocol.h"
#include "proto/support/macros.h"

#define OPTION(...) OPTION_IN(struct daemon_options, __VA_ARGS__)
#define ROLE(name, field) OPTION(name, 0, TEXT, field, .help = NULL)

const struct option_entry daemon_option_table[] = {
	HEADING("Serving"),
	OPTION("socket", 0, TEXT, supervisor.socket_path, .argument = "PATH",
	       .help = "Listen here, unless systemd passes a socket (default: " SYSTEM_SOCKET ")"),
	OPTION("config", 0, TEXT, supervisor.config_path, .argument = "FILE",
	       .help = "Read from this file who may do what (default: " INSTALL_CONFIG ")"),
	OPTION("state", 0, TEXT, supervisor.state_folder, .argument = "FOLDER",
	       .help = "Keep the journal of clock locks here (default for "
		       "root: " SYSTEM_STATE_FOLDER ")"),
	OPTION("metrics-listen", 0, TEXT, supervisor.metrics_address, .argument = "ADDRESS:PORT",
	       .help = "Serve /metrics there for Prometheus, whatever the configuration says"),

	HEADING("Instead of serving"),
	OPTION("check-config", 0, FLAG, check_config,
	       .help = "Print the settings that would be used, or the first mistake"),
	OPTION("recover", 0, FLAG, recover,
	       .help = "Release the clocks that a dead acud left locked"),
	OPTION("help", 'h', FLAG, help, .help = "List the options"),
	OPTION("version", 'v', FLAG, version, .help = "Show the version"),

	ROLE("embedded", embedded),
	ROLE("examine", doctor),
	ROLE("decode", decoder),
	ROLE("count-devices", device_count),
	ROLE("worker", worker),
	ROLE("service-worker", service_worker),
	ROLE("sampler", sampler),
	ROLE("exporter", exporter),
	ROLE("clock-keeper", clock_keeper),
};

const size_t daemon_option_count = COUNT_OF(daemon_option_table);
