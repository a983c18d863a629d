/* The process that starts session workers and decides who holds each device. */
#pragma once

/* Names a configuration for an embedded acud, which otherwise withholds nothing. */
#define CONFIG_VARIABLE "ACU_CONFIG"

#define SYSTEM_STATE_FOLDER "/var/lib/acud"

/* For the command line or the configuration. systemd does not restart after it. */
#define EXIT_BAD_SETTINGS 2

struct supervisor_options {
	const char *socket_path;
	/* NULL for the installed file, or the defaults if there is none. */
	const char *config_path;
	/* For the clocks' journal. NULL for the usual place. */
	const char *state_folder;
	/* NULL for the configuration's. */
	const char *metrics_address;
};

/* All of these return an exit status. The supervisor never reads from a client. */

/* Serves whoever connects, until SIGTERM or SIGINT. SIGHUP rereads the configuration. */
int supervisor_run_service(const struct supervisor_options *options);

/* Serves the one client on `client_fd`. */
int supervisor_run_embedded(int client_fd);

/* Prints the settings that the service would use. */
int supervisor_check_config(const struct supervisor_options *options);

/* Releases the clocks that a dead service left locked, whatever the configuration says by now. */
int supervisor_recover(const struct supervisor_options *options);
