/* The CUDA runtime in a process that begins its own sessions. */
#pragma once

/*
 * Keeps CUPTI from one session to the next, and follows the program's memory through traces. With a
 * `command` for session_borrow(), it does so from the start of CUDA, so that any session can
 * replay.
 */
void cuda_expect_blocks(char *const *command);

/* For a driver that started without the agent. Its earlier memory rules out replay. */
void cuda_inject_if_started(void);
