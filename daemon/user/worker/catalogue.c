#include "daemon/user/worker/catalogue.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/base/zero_pages.h"
#include "proto/support/library.h"

/* For one turn, whose worker may be stopped. */
#define PATIENCE_MS 10000
#define ATTEMPTS_MAX 4096

/* False if it is no use to try again. Any user could have taken the name. */
static bool await_end_of_turn(int fd, const struct sockaddr *address, socklen_t length)
{
	struct ucred peer;

	if (connect(fd, address, length))
		return errno == ECONNREFUSED && !poll(NULL, 0, 1);
	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	       peer.uid == geteuid() &&
	       poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS);
}

int catalogue_begin_loading(const struct session *session)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	const struct sockaddr *address = (struct sockaddr *)&name;
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 +
			   snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
				    "acu-catalogue-%u", geteuid());
	bool goes_on = session->request->is_rank;

	for (int i = 0; goes_on && i < ATTEMPTS_MAX; i++) {
		int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

		if (fd < 0 || (!bind(fd, address, length) && !listen(fd, SOMAXCONN)))
			return fd;
		goes_on = await_end_of_turn(fd, address, length);
		close(fd);
	}
	return -1;
}

void catalogue_end_loading(int turn)
{
	/* Three quarters of what it writes to are zeros. */
	zero_pages_release(NVPERF_LIBRARY);
	if (turn >= 0)
		close(turn);
}
