#include "daemon/base/credentials.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/support/failure.h"

#define NOBODY 65534
#define ACCOUNT_GROUPS_MAX 64

/* Where the system cannot tell, the user counts as a member of their primary group only. */
static void read_groups(struct credentials *who, int fd)
{
	socklen_t size = 0;

	if (!getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) || errno != ERANGE)
		return;
	who->groups = g_malloc(size);
	if (!getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, who->groups, &size))
		who->group_count = size / sizeof(gid_t);
}

bool credentials_of_peer(struct credentials *who, int fd, GError **error)
{
	struct ucred peer;

	*who = (struct credentials){ .uid = (uid_t)-1, .gid = (gid_t)-1 };
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return fail(error, "cannot tell who is calling: %s", g_strerror(errno));
	/* To setresuid(), -1 would mean "stay root". */
	if (peer.uid == (uid_t)-1 || peer.gid == (gid_t)-1)
		return fail(error, "cannot tell who is calling");
	*who = (struct credentials){ .uid = peer.uid, .gid = peer.gid, .pid = peer.pid };
	read_groups(who, fd);
	return true;
}

void credentials_of_account(struct credentials *who, const char *name)
{
	const struct passwd *account = getpwnam(name);
	int count = ACCOUNT_GROUPS_MAX;

	*who = (struct credentials){ .uid = NOBODY, .gid = NOBODY };
	if (!account || !account->pw_uid)
		return;
	*who = (struct credentials){ account->pw_uid, account->pw_gid,
				     .groups = g_new(gid_t, count) };
	if (getgrouplist(name, who->gid, who->groups, &count) >= 0)
		who->group_count = count;
}

void credentials_finish(struct credentials *who)
{
	g_clear_pointer(&who->groups, g_free);
}

bool credentials_has_group(const struct credentials *who, gid_t group)
{
	for (size_t i = 0; i < who->group_count; i++)
		if (who->groups[i] == group)
			return true;
	return who->gid == group;
}

static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return (int)syscall(SYS_capset, &header, none);
}

static int set_groups(const struct credentials *who)
{
	bool has_failed =
		setgroups(who->group_count, who->groups) || setresgid(who->gid, who->gid, who->gid);

	/* A service that an ordinary user started for themselves has nothing to shed. */
	return has_failed && who->uid != geteuid() ? -1 : 0;
}

bool credentials_assume(const struct credentials *who, GError **error)
{
	/* setresuid() may make us dumpable. Until that is undone, capabilities bar the user. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_KEEPCAPS, 1) ||
	    set_groups(who) || setresuid(who->uid, who->uid, who->uid) ||
	    prctl(PR_SET_DUMPABLE, 0) || drop_capabilities())
		return fail(error, "cannot become uid %u: %s", who->uid, g_strerror(errno));
	return true;
}
