/*
 * The process's connection to its session worker. Safe from any thread. A call waits for as long
 * as the worker lives. After any failure the link stays down until the next session, and every
 * call returns at once. Only dispatch counts wait for the next acud.
 */
#pragma once

#include <stdbool.h>

#include "agent.pb-c.h"
#include "proto/message.h"
#include "proto/support/macros.h"

/* Longer names of kernels and events are cut. */
#define FUNCTION_NAME_MAX_BYTES (256 << 10)

#define AGENT_MESSAGE(KIND, field, value) \
	(&(Acu__AgentMessage)MESSAGE_WITH(ACU__AGENT_MESSAGE, KIND, field, value))

/* Connects if need be. The result lives as long as the session; NULL means "do not profile". */
const Acu__Welcome *link_greet(const char *runtime);

bool link_is_up(void);

/* Whether there is a session, even one whose link has failed. The first comes from the environment.
 */
bool link_has_session(void);

/* In a child that was forked after the link's first use. It can never have one. */
bool link_is_disowned(void);

/* These three are for session.c. Returns 0 or a negative errno. */
int link_open(const char *path);
/* Returns once the worker has all that was sent, and frees the welcomes and the shared memory. */
void link_close(void);
/* Between sessions: the next greeting connects as the first one does. */
void link_follow_environment(void);

/* Whether the environment asks for dispatch counts, and no session of acu has the process. */
bool link_wants_dispatch_counts(void);

/* Whether it leads to the service, with no acu. Known once link_greet() has been called. */
bool link_is_for_dispatch_counts(void);

/* A call that waits for the next acud fails instead, from now on. */
void link_stop_reconnecting(void);

bool link_send(const Acu__AgentMessage *message);

/* Returns the reply for message_free(), or NULL. */
Acu__WorkerReply *link_call(const Acu__AgentMessage *message);

/* For calls that are answered by an ack. `lease_wanted` may be NULL. */
bool link_call_acknowledged(const Acu__AgentMessage *message, bool *lease_wanted);

/* The job is being suspended, so a lease that is wanted must go back before its turn is over. */
bool link_must_yield(void);

/*
 * For the holder of a lease: why the counters would be busy all the same, as a clause, or NULL.
 * Waiting for them is then in vain.
 */
const char *link_counter_keeper(void);

/* The parts of the agent that hold results back.  */
enum link_sender {
	LINK_CUDA,
	LINK_OPENCL,
	LINK_TRACE,
	LINK_SENDERS,
};

/*
 * A report is partial if a link ends while a sender expects more. Each starts out expecting
 * nothing, calls link_expect_more() before it takes on a launch or an event, and
 * link_expect_no_more() once the worker has acknowledged them all. The sender keeps the two calls
 * in order. They only write to memory that the worker shares, so they never wait and outlive a
 * sudden death.
 */
void link_expect_more(enum link_sender sender);
void link_expect_no_more(enum link_sender sender);

/*
 * The program's memory could not be put back. Fails the session and kills the process. `why` is a
 * clause that follows "Process 12 was stopped: ", without a full stop.
 */
_Noreturn void link_abandon_program(const char *why);

/* The session's counts of launches. Only after a welcome from a session. */
struct filter_counts *link_filter_counts(void);

/* NULL if the shared memory has no room for them. */
struct live_flags *link_live_flags(void);
/* This process's place in the tables of the session's memory. */
unsigned link_slot(void);

/* Likewise. NULL if the session has none. */
struct launch_buffer *link_launch_buffer(void);

enum note_kind {
	NOTE_WARNING,
	/* Launches are missing from the report, which becomes partial. */
	NOTE_LOSS,
	/* A condition that the user may want to know of, and no warning. */
	NOTE_ROUTINE,
	/* For --cache-control all: why the caches were not flushed before a launch. */
	NOTE_WARM_CACHES,
	/* Makes a session's report partial. The text follows "Process 12 is not profiled: ". */
	NOTE_UNPROFILED,
};

/* Tells the user. In a session of acu, the target's own output is not ours to write to. */
PRINTF_LIKE(2) void link_tell(enum note_kind kind, const char *format, ...);

#define link_note(...) link_tell(NOTE_WARNING, __VA_ARGS__)
#define link_note_loss(...) link_tell(NOTE_LOSS, __VA_ARGS__)
#define link_note_routine(...) link_tell(NOTE_ROUTINE, __VA_ARGS__)
#define link_note_warm_caches(why) link_tell(NOTE_WARM_CACHES, "%s", why)
#define link_note_unprofiled(...) link_tell(NOTE_UNPROFILED, __VA_ARGS__)
