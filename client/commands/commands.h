/* What acu can be asked to do. Each returns an exit status, or a signal's number negated. */
#pragma once

#include "client/cli/streams.h"
#include "client/sections/choice.h"
#include "client/sections/metric_list.h"

/* What every command starts from. */
struct command {
	const struct options *options;
	struct streams streams;
	struct choice choice;
	/* Its library is NULL for a command that needs none. */
	struct metric_scope scope;
	/* If it is not 0, an import is for columns_run(). */
	unsigned wanted_rows;
};

int clock_reset_run(const struct options *options, GError **error);
int dispatch_counts_run(const struct options *options, GError **error);
int doctor_run(void);
int parsed_options_run(const struct options *options);
int status_run(const struct options *options, GError **error);

int dry_run_run(struct command *command, GError **error);
int listings_run(struct command *command, GError **error);
/* A trace too. */
int profile_run(struct command *command, GError **error);

/* acu is run by a launcher, for a rank. It has no options then. */
bool rank_hook_is_asked_for(int argc, char **argv);
int rank_hook_run(char **argv, GError **error);

struct import_criteria;

int columns_run(struct streams *streams, const struct import_criteria *rules, unsigned wanted_rows);
int diff_run(struct streams *streams, const struct import_criteria *rules, GError **error);
int import_run(struct streams *streams, const struct import_criteria *rules, GError **error);
