/* Sessions, which may begin and end several times in a live process. */
#pragma once

#include "agent.pb-c.h"

/* Neither is called while the other runs. A runtime without `end` keeps a session from ending. */
struct runtime {
	/* Greets the worker with link_greet(), now or at the runtime's first use. */
	void (*begin)(void);
	/*
	 * Returns once the runtime has delivered everything and no longer uses the welcome, any
	 * struct function, the filter, the trace or the link. It follows each `begin`, even a
	 * failed one.
	 */
	void (*end)(void);
};

/* Once, as the runtime is injected. Calls `begin` if there is a session. `runtime` must last. */
void session_add_runtime(const struct runtime *runtime);

/* Each runtime calls this with the settings of its welcome, if they ask for a trace. */
void session_join_trace(const Acu__Settings *settings);

/*
 * For a background thread at the exit: adds what is still open to the trace, as if it ended now.
 * A runtime's `end` need not call it.
 */
void session_finish_trace(void);

/* The entry points. They are serialised, and return 0 or a negative errno. */
int acu_session_begin(const char *socket_path);
int acu_session_end(void);
