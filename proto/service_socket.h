/* The service's socket, as acu and a monitoring agent reach it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SOCKET_VARIABLE "ACU_SOCKET"
/* In place of a path, it does without the service. */
#define NO_SERVICE "none"

/* Takes the path and the uid. */
#define STRANGER_FORMAT "%s is served by uid %u, who is neither root nor you"

/* Where the service is looked for, or NULL if none is wanted. */
const char *service_socket_path(void);

/* Whether the environment has chosen that. */
bool service_socket_is_chosen(void);

/* Returns a descriptor that closes on exec, or a negative errno. 0 seconds set no limit. */
int service_socket_connect(const char *path, int wait_seconds);

/*
 * The same for the service. acud names libraries for the program to load, so a stranger's will not
 * do: that gives -EKEYREJECTED and its `server_uid`.
 */
int service_socket_connect_trusted(const char *path, int wait_seconds, uid_t *server_uid);

/* As send() without a wait, for root's first bytes to a client, which may not be able to see root.
 */
void service_socket_send_as_client(int fd, const void *bytes, size_t size);
