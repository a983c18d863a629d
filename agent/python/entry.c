/* The entry points of the Python package, whose blocks are sessions. acu_session_end() ends one. */
#include <errno.h>

#include "agent/cuda/entry.h"
#include "agent/link/link.h"
#include "agent/ranges/ranges.h"
#include "agent/session/session.h"
#include "config.h"

/*
 * Once, before any block. `command` is for session_borrow(), and must last. If it is NULL, CUDA is
 * left alone until the first block. Returns -EBUSY in a process that acu runs or monitors.
 */
int acu_block_prepare(char *const *command);
/* Like acu_session_begin(). */
int acu_block_begin(const char *socket_path);
/* A range that covers all threads. */
uint64_t acu_range_start(const char *name);
void acu_range_end(uint64_t id);

int acu_block_prepare(char *const *command)
{
	if (link_has_session())
		return -EBUSY;
#if HAVE_CUDA
	cuda_expect_blocks(command);
#else
	(void)command;
#endif
	return 0;
}

int acu_block_begin(const char *socket_path)
{
#if HAVE_CUDA
	if (!link_has_session())
		cuda_inject_if_started();
#endif
	return acu_session_begin(socket_path);
}

uint64_t acu_range_start(const char *name)
{
	return ranges_start("acu", name);
}

void acu_range_end(uint64_t id)
{
	ranges_end(id);
}
