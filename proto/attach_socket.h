/*
 * The socket on which an agent waits for `acu --pid`. The agent answers a connection with an int,
 * acu sends a request, and the agent answers that too. An answer is 0 or an errno. The session ends
 * when acu hangs up. Once the agent has delivered everything, it answers ECANCELED and hangs up, so
 * a hang-up without that is the end of the process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Makes the agent listen. It takes no arguments. */
#define ATTACH_ENTRY_NAME "acu_attach_listen"

struct attach_request {
	/* The agent ends the session after this long, as acu may have been stopped. 0 for never. */
	uint64_t limit_ms;
	char agent_socket[sizeof(struct sockaddr_un)];
};

/* For a process in the caller's own namespace of pids. Returns the address's length. */
socklen_t attach_socket_address(struct sockaddr_un *address, pid_t pid);

/* Anyone can bind or reach an abstract name. With a `pid` of 0, any process of the user will do. */
bool attach_socket_has_peer(int fd, pid_t pid);
