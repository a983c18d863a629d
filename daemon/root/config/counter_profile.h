/* A named choice of counters for monitoring, and how it is spread over devices and time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define COUNTER_PROFILE "counter-profile"

enum sampling_mode {
	MODE_CONSTANT,
	MODE_GPU_ID,
	MODE_PERIODIC
};

struct counter_profile {
	char *name;
	enum sampling_mode mode;
	/* Of GStrv. */
	GPtrArray *sets;
	/* Of its heading, and of its settings or 0. */
	unsigned line, mode_line, sets_line;
};

/* For g_free(). NULL if this is no profile's heading. */
char *counter_profile_name_in(const char *heading);

struct counter_profile *counter_profile_create(const char *name, unsigned line);
void counter_profile_destroy(struct counter_profile *profile);

bool counter_profile_set(struct counter_profile *profile, const char *key, const char *value,
			 unsigned line, GError **error);

/* Checks all that needs no device. */
bool counter_profile_is_whole(const struct counter_profile *profile, GError **error);

/* The sets that this card goes through, as GStrv, for g_ptr_array_unref(). */
GPtrArray *counter_profile_sets_of(const struct counter_profile *profile, unsigned card);

/* As its section of the file. */
void counter_profile_describe(const struct counter_profile *profile, GString *text);
