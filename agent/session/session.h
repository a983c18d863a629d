/*
 * Sessions, which may begin and end several times in a live process.
 *
 * Each module keeps what lasts in one static named `process`, and what belongs to a session in one
 * named `session`, which acu_session_end() clears once the runtimes and the ranges have let go.
 */
#pragma once

#include "agent.pb-c.h"

/* Neither is called while the other runs. */
struct runtime {
	/* Greets the worker with link_greet(), now or at the runtime's first use. */
	void (*begin)(void);
	/*
	 * Returns once the runtime has delivered everything and no longer uses the welcome, any
	 * struct function, the filter, the trace or the link. In a trace, it calls
	 * delivery_has_all_work() and then delivery_drain(). It follows each `begin`, even a failed
	 * one.
	 */
	void (*end)(void);
};

/* Once, as the runtime is injected. Calls `begin` if there is a session. `runtime` must last. */
void session_add_runtime(const struct runtime *runtime);

/*
 * For a runtime that needs a welcome while there is no session. Has the acu of `command` hold one
 * as for a block, and runs `greet` in it. Does nothing if that fails, as the next block tells why.
 */
void session_borrow(char *const *command, void (*greet)(void));

/* After a session that interrupted them. */
void session_resume_dispatch_counts(void);

/* Each runtime calls this with the settings of its welcome, if they ask for a trace. */
void session_join_trace(const Acu__Settings *settings);

/*
 * For a background thread at the exit: adds what is still open to the trace, as if it ended now.
 * A runtime's `end` need not call it.
 */
void session_finish_trace(void);

/*
 * The entry points. They are serialised, and not for signal handlers or a runtime's callbacks. Each
 * returns 0 or a negative errno: EBUSY if there is a session already, ENOTCONN if there is none to
 * end, ENOTSUP in a child forked from a process that had one, or why the socket cannot be reached.
 */
int acu_session_begin(const char *socket_path);
int acu_session_end(void);
