/* The administrator's policy: who may do what, and how much of it. */
#pragma once

#include "daemon/root/config/access_list.h"
#include "daemon/root/config/counter_profile.h"
#include "service.pb-c.h"

enum right {
	RIGHT_PROFILE,
	RIGHT_DEVICE_COUNTERS,
	RIGHT_CLOCKS,
	RIGHT_COUNT
};

enum limit {
	LIMIT_SESSIONS,
	LIMIT_SESSIONS_PER_USER,
	LIMIT_MONITORED,
	LIMIT_MONITORED_PER_USER,
	LIMIT_MEMORY_MIB,
	LIMIT_MEMORY_MIB_PER_USER,
	LIMIT_IDLE_SECONDS,
	LIMIT_LEASE_SECONDS,
	LIMIT_INTERVAL_SECONDS,
	LIMIT_KERNEL_SERIES,
	LIMIT_KERNEL_SERIES_PER_USER,
	LIMIT_COUNT
};

struct config {
	struct access_list rights[RIGHT_COUNT];
	unsigned limits[LIMIT_COUNT];
	/* ADDRESS:PORT, or NULL. */
	char *metrics_address;
	bool shows_kernel_names;
	/* Of struct counter_profile. */
	GPtrArray *profiles;
	/* The one that monitoring uses, or NULL. */
	const struct counter_profile *profile;
	/* Lines for the log. */
	GPtrArray *warnings;
};

/* What an empty file means: everyone may profile, and nobody may do more. */
struct config *config_create(void);

/* For an acud that has only its user's own rights, and so has nothing to withhold. */
struct config *config_create_permissive(void);

/* These return NULL and an error that starts with "NAME:LINE: ", or "NAME: " for the whole file. */
struct config *config_parse(const char *name, const char *text, GError **error);
struct config *config_read(const char *path, GError **error);

void config_destroy(struct config *config);

/* The texts in it are constants. */
Acu__Rights config_rights(const struct config *config, const struct credentials *who);

/* The settings that are in force, as a file that reads back the same. For g_free(). */
char *config_describe(const struct config *config);
/* The part of that which only a restart applies. */
char *config_describe_monitoring(const struct config *config);

struct setting;

/* Appends a space and the value. */
void config_describe_value(const struct config *config, const struct setting *setting,
			   GString *text);
