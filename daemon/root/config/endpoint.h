/* The TCP socket that Prometheus scrapes, written ADDRESS:PORT. No name server is asked. */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool endpoint_check(const char *text, GError **error);

/* Returns a listening socket, or -1. */
int endpoint_open(const char *text, GError **error);

/* With the port that the system chose for 0. For g_free(). */
char *endpoint_describe(int fd);
