/* Appends the events of Chrome's Trace Event Format, one on each line. */
#pragma once

#include <stdio.h>

#include "client/format/json_writer.h"

/* A longer name is cut, as every event repeats it. */
#define EVENT_NAME_MAX_BYTES 4096

/* What viewers take for a process and a thread. Neither is Linux's: those recur on other hosts. */
struct place {
	uint32_t pid;
	uint32_t tid;
};

struct event_writer {
	FILE *out;
	/* An event's members can be added to it. The owner writes what is left in the end. */
	struct json_writer json;
	/* Times count from here: as a double, one since 1970 would be a quarter microsecond off. */
	uint64_t origin_ns;
	/* For pids and tids alike: Perfetto ties a thread to the process of the same number. */
	uint32_t last_number;
	/* For what ties two events together. */
	uint64_t last_id;
	bool is_in_args;
};

/* A category or a key is never a user's text. No time is before the origin. */
void event_begin(struct event_writer *writer, char phase, const char *category, const char *name,
		 struct place place, uint64_t time_ns);
/* The members that follow are the event's arguments. */
void event_begin_args(struct event_writer *writer);
void event_end(struct event_writer *writer);

void event_microseconds(struct event_writer *writer, const char *key, uint64_t ns);
void event_text(struct event_writer *writer, const char *key, const char *text);

/* Each returns a new place. Viewers sort by `order`, or else by these numbers. */
uint32_t event_add_process(struct event_writer *writer, const char *name);
struct place event_add_thread(struct event_writer *writer, uint32_t pid, const char *name,
			      uint64_t order);
