#include "daemon/identity.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/support/failure.h"

/* Where the system cannot tell, the user counts as a member of their primary group only. */
static void read_groups(struct identity *identity, int fd)
{
	socklen_t size = 0;

	if (!getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) || errno != ERANGE)
		return;
	identity->groups = g_malloc(size);
	if (!getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, identity->groups, &size))
		identity->group_count = size / sizeof(gid_t);
}

bool identity_of_peer(struct identity *identity, int fd, GError **error)
{
	struct ucred peer;

	*identity = (struct identity){ .uid = (uid_t)-1, .gid = (gid_t)-1 };
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return fail(error, "cannot tell who is calling: %s", g_strerror(errno));
	/* To setresuid(), -1 would mean "stay root". */
	if (peer.uid == (uid_t)-1 || peer.gid == (gid_t)-1)
		return fail(error, "cannot tell who is calling");
	*identity = (struct identity){ .uid = peer.uid, .gid = peer.gid, .pid = peer.pid };
	read_groups(identity, fd);
	return true;
}

void identity_finish(struct identity *identity)
{
	g_clear_pointer(&identity->groups, g_free);
}

bool identity_has_group(const struct identity *identity, gid_t group)
{
	for (size_t i = 0; i < identity->group_count; i++)
		if (identity->groups[i] == group)
			return true;
	return identity->gid == group;
}

static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return (int)syscall(SYS_capset, &header, none);
}

static int set_groups(const struct identity *identity)
{
	bool has_failed = setgroups(identity->group_count, identity->groups) ||
			  setresgid(identity->gid, identity->gid, identity->gid);

	/* A service that an ordinary user started for themselves has nothing to shed. */
	return has_failed && identity->uid != geteuid() ? -1 : 0;
}

bool identity_assume(const struct identity *identity, GError **error)
{
	/* setresuid() may make us dumpable. Until that is undone, capabilities bar the user. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_KEEPCAPS, 1) ||
	    set_groups(identity) || setresuid(identity->uid, identity->uid, identity->uid) ||
	    prctl(PR_SET_DUMPABLE, 0) || drop_capabilities())
		return fail(error, "cannot become uid %u: %s", identity->uid, g_strerror(errno));
	return true;
}
