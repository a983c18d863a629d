/* Numbers a session's processes, functions and launches, and sends their records to the client. */
#pragma once

#include "daemon/user/devices/device.h"
#include "daemon/user/session/series.h"
#include "daemon/user/session/source_counters.h"
#include "proto/channel.h"
#include "proto/message.h"
#include "proto/support/macros.h"

/* For whatever has a `client`. Returns a negative errno if the message cannot be sent. */
#define TELL_CLIENT(owner, ...)       \
	channel_send((owner)->client, \
		     MESSAGE_OF(Acu__SessionMessage, ACU__SESSION_MESSAGE, __VA_ARGS__))
#define RECORD(owner, ...) \
	TELL_CLIENT(owner, RECORD, record, &(Acu__Record)MESSAGE_WITH(ACU__RECORD, __VA_ARGS__))

struct recorder *recorder_create(struct channel *client);
void recorder_destroy(struct recorder *recorder);

/* From now on, launches wait for recorder_summarise(), and only the last of each kernel get there.
 */
void recorder_keep_last(struct recorder *recorder, unsigned count);

/* From now on, launches get no line of progress. */
void recorder_keep_quiet(struct recorder *recorder);

/* For the user's eyes only. */
PRINTF_LIKE(2) void recorder_progress(struct recorder *recorder, const char *format, ...);

/* Kept in the report, once however often it is said. `partial` means that launches are missing. */
PRINTF_LIKE(3) void recorder_note(struct recorder *recorder, bool partial, const char *format, ...);

/* Likewise for a whole note. */
void recorder_add_note(struct recorder *recorder, Acu__Note *note);

/* Records that --cache-control all did not hold for every launch. */
void recorder_warm_caches(struct recorder *recorder, const char *why);

/* Kept in the report, but no warning. */
void recorder_routine_note(struct recorder *recorder, const char *text);

/* Has the client show this as an error, keep it as a partial note, and kill the program. */
PRINTF_LIKE(2) void recorder_abort(struct recorder *recorder, const char *format, ...);

/* Returns the id by which kernels refer to the process. */
uint32_t recorder_process(struct recorder *recorder, uint32_t pid, const Acu__Hello *hello);

void recorder_device(struct recorder *recorder, const struct device *device);

/* The same symbol gives the same record, which the recorder owns. */
const Acu__Function *recorder_function(struct recorder *recorder, const char *symbol);
const Acu__Function *recorder_function_by_id(const struct recorder *recorder, uint32_t id);

/* Puts it in the report, unless it is there. */
void recorder_use_function(struct recorder *recorder, const Acu__Function *function);

/* Numbers the variants of a function on a device, from 0. Takes variant_registers(). */
uint32_t recorder_variant(struct recorder *recorder, uint32_t device, const Acu__Function *function,
			  uint32_t registers);

/* The same name gives the same id. */
uint32_t recorder_stall_reason(struct recorder *recorder, const char *name);

struct finished_launch {
	uint32_t process;
	const struct device *device;
	const Acu__Function *function;
	/* NULL outside any range. */
	const Acu__RangeList *ranges;
	struct measurement measurement;
	unsigned passes;
	/* 0 unless some values come from other launches. */
	unsigned source_launches;
	/* The id of the launch that the measurement's borrowed counters are from. */
	uint64_t identical_launch;
	/* From a replay without counters, or 0. */
	uint64_t undisturbed_ns;
	/* NULL if no source pass has seen it. */
	const struct source_counters *source;
	/* NULL if no burst was taken of it. */
	const struct series *series;
	/* What it lacks is not worth a warning. */
	bool is_short_by_design;
	/* Set by recorder_announce(). */
	bool is_announced;
	uint64_t id;
};

/* It owns its Acu__Launch and its ranges, and has no values, source counters or series. */
struct finished_launch finished_launch_copy(const struct finished_launch *launch);
void finished_launch_free_copy(struct finished_launch *copy);

/* Numbers a launch and tells the user of it, ahead of its record. */
void recorder_announce(struct recorder *recorder, struct finished_launch *launch, unsigned passes);

/* The id that the launch has, or gets if it is recorded next. */
uint64_t recorder_id_of(const struct recorder *recorder, const struct finished_launch *launch);

void recorder_kernel(struct recorder *recorder, const struct finished_launch *finished);

/* Records the launches that were held, and notes how many fell short for each reason. */
void recorder_summarise(struct recorder *recorder);

/* A warning, or the end of the session if the hang is final. */
void recorder_hang(struct recorder *recorder, const Acu__Hang *hang, const Acu__Function *function,
		   pid_t pid, const Acu__Settings *settings);
