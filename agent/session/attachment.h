/* Sessions that `acu --pid` begins in a running process. See proto/attach_socket.h. */
#pragma once

#include <stdbool.h>

struct attachable {
	/* Whether the program uses the runtime. */
	bool (*has_started)(void);
	/* Adds the runtime, unless it is there. There is no session meanwhile. */
	void (*inject)(void);
};

/* Starts a thread that waits for acu, unless this process has one. `runtime` must last. */
void attachment_listen(const struct attachable *runtime);

bool attachment_is_possible(void);

/* Whether that thread, and not the program, is the one to begin and end sessions now. */
bool attachment_is_active(void);

/*
 * For a runtime's exit handler, as later ones take apart what `begin` and `end` use. Waits for
 * those, and allows no more of them.
 */
void attachment_stop_for_exit(void);
bool attachment_is_stopped(void);
