/*
 * The agent's exit handler. Handlers run last to first, and each part of CUPTI adds its own when it
 * is first used, after which that part must not be used again. So ours is added again and again.
 */
#pragma once

void exit_handler_install(void (*handler)(void));

/* Puts it ahead of all others. During the exit, it then runs right after the current one. */
void exit_handler_renew(void);
