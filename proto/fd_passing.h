/* A socket that gives one descriptor to whoever connects. nanomsg cannot carry one. */
#pragma once

/* Takes over the connection. Never waits. */
void fd_passing_give(int connection, int fd);

/* Returns a descriptor that closes on exec, or -1 with errno set. Waits for the giver. */
int fd_passing_fetch(const char *path);
