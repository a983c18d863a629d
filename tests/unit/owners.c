#include <criterion/criterion.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "daemon/root/watch/owners.h"
#include "tests/unit/orphan.h"

#define SESSION 7
#define OTHER_USER 65534
/* Nothing else is likely to open it. */
#define NODE "/dev/full"

struct family {
	pid_t client;
	/* A byte makes the client start an orphan. Closing it ends them all. */
	int orders;
	int pids;
};

static void tell_pid(int fd)
{
	if (write(fd, &(pid_t){ getpid() }, sizeof(pid_t)) < 0)
		_exit(EXIT_FAILURE);
}

static void be_client(int orders, int pids, bool adopts_orphans)
{
	char order;

	prctl(PR_SET_CHILD_SUBREAPER, adopts_orphans);
	tell_pid(pids);
	while (read(orders, &order, 1) == 1) {
		if (!fork_twice())
			continue;
		if (setuid(OTHER_USER) && !getuid())
			_exit(EXIT_FAILURE);
		prctl(PR_SET_NAME, "an) (orphan");
		for (int i = 0; i < 3; i++)
			close(open(NODE, O_RDONLY));
		tell_pid(pids);
		poll(&(struct pollfd){ .fd = orders }, 1, -1);
		break;
	}
	_exit(EXIT_SUCCESS);
}

static pid_t hear_pid(const struct family *family)
{
	pid_t pid;

	cr_assert_eq(read(family->pids, &pid, sizeof(pid)), sizeof(pid));
	return pid;
}

static struct family start_client(bool adopts_orphans)
{
	int orders[2], pids[2];

	cr_assert(!pipe(orders) && !pipe(pids));
	if (fork_twice()) {
		close(orders[1]);
		be_client(orders[0], pids[1], adopts_orphans);
	}

	struct family family = { .orders = orders[1], .pids = pids[0] };
	family.client = hear_pid(&family);
	return family;
}

static pid_t start_orphan(const struct family *family)
{
	cr_assert_eq(write(family->orders, "", 1), 1);
	return hear_pid(family);
}

/* Only a lack of rights excuses a test. */
static struct probes *need_probes(void)
{
	g_autoptr(GError) why = NULL;
	struct probes *probes = probes_create(&why);

	cr_assert(probes || !strstr(why->message, "refuses"), "%s", why->message);
	if (!probes || getuid())
		cr_skip_test("needs root and BPF");
	return probes;
}

Test(owners, parents_show_the_session_of_an_adopted_orphan)
{
	struct family family = start_client(true), other = start_client(true);
	struct owners *owners = owners_create();

	owners_add_session(owners, SESSION, family.client);

	struct known_process orphan = owners_identify(owners, start_orphan(&family), NULL);
	cr_assert_eq(orphan.session, SESSION);
	cr_assert_eq(orphan.uid, getuid() ? getuid() : OTHER_USER);
	cr_assert_str_eq(orphan.facts.name, "an) (orphan");
	cr_assert_eq(owners_identify(owners, start_orphan(&other), NULL).session, SESSION_NONE);
	cr_assert_eq(owners_identify(owners, getpid(), NULL).session, SESSION_OF_ACUD);
	cr_assert_eq(owners_identify(owners, INT_MAX, NULL).uid, UID_UNKNOWN);

	owners_remove_session(owners, SESSION);
	cr_assert_eq(owners_identify(owners, orphan.pid, NULL).session, SESSION_NONE);
	owners_destroy(owners);
}

Test(owners, the_probes_follows_an_orphan_that_nobody_adopts)
{
	struct family family = start_client(false);
	struct probes *probes = need_probes();
	struct owners *owners = owners_create();

	owners_add_session(owners, SESSION, family.client);
	cr_assert_eq(owners_identify(owners, start_orphan(&family), NULL).session, SESSION_NONE);
	owners_use_probes(owners, probes);
	cr_assert_eq(owners_identify(owners, start_orphan(&family), NULL).session, SESSION);
	owners_destroy(owners);
	probes_destroy(probes);
}

static void count_marked(void *owner, const struct opening *opening)
{
	if (!opening->mark || *opening->mark != SESSION)
		return;
	cr_assert_eq(opening->uid, OTHER_USER);
	cr_assert_str_eq(opening->name, "an) (orphan");
	g_array_append_val(owner, opening->pid);
}

Test(owners, the_probes_notices_each_opener_once_and_only_while_it_follows)
{
	g_autoptr(GArray) openers = g_array_new(false, false, sizeof(pid_t));
	struct family family = start_client(false);
	struct probes *probes = need_probes();
	struct stat node;

	cr_assert(!stat(NODE, &node));
	probes_mark(probes, family.client, SESSION);
	start_orphan(&family);
	cr_assert(probes_follow(probes, node.st_rdev));

	pid_t noticed = start_orphan(&family);
	probes_stop_following(probes, node.st_rdev);
	start_orphan(&family);
	cr_assert(probes_take_openings(probes, count_marked, openers));
	cr_assert_eq(openers->len, 1);
	cr_assert_eq(g_array_index(openers, pid_t, 0), noticed);
	probes_destroy(probes);
}
