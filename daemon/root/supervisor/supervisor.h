/* The process that starts session workers and decides who holds each device. */
#pragma once

/* Names a configuration for an embedded acud, which otherwise withholds nothing. */
#define CONFIG_VARIABLE "ACU_CONFIG"

#define SYSTEM_STATE_FOLDER "/var/lib/acud"

/* For the command line or the configuration. systemd does not restart after it. */
#define EXIT_BAD_SETTINGS 2

struct monitor_options {
	const char *socket_path;
	/* NULL for the installed file, or the defaults if there is none. */
	const char *config_path;
	/* For the clocks' journal. NULL for the usual place. */
	const char *state_folder;
	/* NULL for the configuration's. */
	const char *metrics_address;
};

/* All of these return an exit status. The monitor never reads from a client. */

/* Serves whoever connects, until SIGTERM or SIGINT. SIGHUP rereads the configuration. */
int monitor_run_service(const struct monitor_options *options);

/* Serves the one client on `client_fd`. */
int monitor_run_embedded(int client_fd);

/* Prints the settings that the service would use. */
int monitor_check_config(const struct monitor_options *options);

/* Releases the clocks that a dead service left locked, whatever the configuration says by now. */
int monitor_recover(const struct monitor_options *options);
