#include <criterion/criterion.h>
#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "daemon/root/watch/guard.h"
#include "proto/support/library.h"
#include "tests/doubles/presence.h"
#include "tests/unit/orphan.h"

#define UUID "GPU-00010203-0405-0607-0809-0a0b0c0d0e0f"
#define NODE "/dev/nvidia201"
#define OWNER 1001
#define STRANGER 1002

static char *folder;
static struct event_base *loop;
static struct watch *watch;
static struct caller caller = { .id = 1, .uid = OWNER };

/* A process that has a context until `life` is closed. */
struct user {
	pid_t pid;
	int life;
	int death;
};

static void set_up(void)
{
	if (getuid())
		cr_skip_test("only root can act as several users");
	folder = g_dir_make_tmp(NULL, NULL);

	g_autofree char *lock = g_build_filename(folder, "counters", NULL);
	cr_assert(!chmod(folder, 0755) && library_open(MANAGEMENT_DOUBLE));
	g_setenv("DOUBLE_COUNTER_LOCK", lock, true);
	loop = event_base_new();
	watch = watch_create(loop);
}

static void tear_down(void)
{
	if (!folder)
		return;
	watch_destroy(watch);
	event_base_free(loop);
	rmdir(folder);
	g_free(folder);
}

TestSuite(guard, .init = set_up, .fini = tear_down);

static struct user start_user(uid_t uid, bool is_part_of_acud)
{
	int life[2], death[2];
	pid_t pid;

	cr_assert(!pipe(life) && !pipe(death));
	if (is_part_of_acud ? !fork() : fork_twice()) {
		close(life[1]);
		pid = getpid();
		presence_show(true);
		if (!setuid(uid) && write(death[1], &pid, sizeof(pid)) > 0 &&
		    !read(life[0], &pid, 1))
			presence_show(false);
		_exit(EXIT_SUCCESS);
	}
	close(life[0]);
	close(death[1]);
	cr_assert_eq(read(death[0], &pid, sizeof(pid)), sizeof(pid));
	return (struct user){ pid, life[1], death[0] };
}

/* Only for the last one started: the earlier ones' pipes are open in the later ones. */
static void end_user(struct user user)
{
	close(user.life);
	cr_assert(!read(user.death, &user.pid, 1));
}

static const char *first_refusal(void)
{
	struct guard *guard = guard_create(watch, &caller, UUID);
	const char *refusal = guard_refusal(guard);

	guard_destroy(guard);
	return refusal ? refusal : "";
}

Test(guard, only_a_context_of_the_session_shows_it_on_the_device)
{
	start_user(OWNER, false);
	cr_assert(strstr(watch_why_not_on_device(watch, &caller, UUID), "no process of this"));
	caller.pid = getpid();
	watch_add_session(watch, &caller);
	start_user(0, true);
	cr_assert(watch_why_not_on_device(watch, &caller, UUID));

	watch_remove_session(watch, &caller);
	caller.pid = start_user(OWNER, false).pid;
	watch_add_session(watch, &caller);
	cr_assert_null(watch_why_not_on_device(watch, &caller, UUID));
	cr_assert(watch_why_not_on_device(watch, &caller, "GPU-hidden"));
	cr_assert(strstr(watch_why_not_on_device(watch, &caller, "GPU-made-up"), "does not list"));
}

Test(guard, the_users_own_processes_and_acuds_raise_no_refusal)
{
	start_user(OWNER, false);
	start_user(0, true);
	cr_assert_str_empty(first_refusal());
}

Test(guard, any_kind_of_context_of_another_user_does_and_roots_too)
{
	static const char *const lists[] = { "", "graphics", "mps" };

	for (size_t i = 0; i < 2 * COUNT_OF(lists); i++) {
		struct user stranger = start_user(i % 2 ? STRANGER : 0, false);

		g_setenv("DOUBLE_MANAGEMENT", lists[i / 2], true);
		cr_assert(strstr(first_refusal(), "another user's process is on"));
		end_user(stranger);
		cr_assert_str_empty(first_refusal());
	}
}

Test(guard, a_user_who_came_and_went_is_remembered)
{
	struct guard *guard = guard_create(watch, &caller, UUID);
	struct user stranger = start_user(STRANGER, false);

	event_base_loop(loop, EVLOOP_ONCE);
	end_user(stranger);
	cr_assert(strstr(guard_refusal(guard), "another user's process is on"));
	guard_destroy(guard);
}

Test(guard, not_knowing_is_an_refusal)
{
	struct guard *guard = guard_create(watch, &caller, UUID);

	usleep(300000);
	cr_assert(strstr(guard_refusal(guard), "held up"));
	guard_destroy(guard);

	start_user(OWNER, false);
	g_setenv("DOUBLE_MANAGEMENT", "no_list", true);
	cr_assert(strstr(first_refusal(), "does not tell"));
	g_setenv("DOUBLE_MANAGEMENT", "host_pids", true);
	cr_assert(strstr(first_refusal(), "whose user acud cannot tell"));
}

static bool make_mounts_private(void)
{
	return !unshare(CLONE_NEWNS) && !mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL);
}

static void open_node_as(uid_t uid, int orders)
{
	char order;

	if (read(orders, &order, 1) == 1 && !setuid(uid))
		close(open(NODE, O_RDONLY));
	_exit(EXIT_SUCCESS);
}

/* The openers exist before the probes do, or those would count them as parts of acud. */
Test(guard, with_bpf_it_is_enough_that_another_user_opens_the_node)
{
	static const uid_t uids[] = { OWNER, 0, STRANGER };
	int orders[COUNT_OF(uids)][2], ends[COUNT_OF(uids)][2];
	char byte;

	/* The number of /dev/random, which the others here leave alone. */
	if (!make_mounts_private() || mount("none", "/dev", "tmpfs", 0, NULL) ||
	    mknod(NODE, S_IFCHR | 0444, makedev(1, 8)))
		cr_skip_test("needs a /dev of its own");
	for (size_t i = 0; i < COUNT_OF(uids); i++) {
		cr_assert(!pipe(orders[i]) && !pipe(ends[i]));
		if (fork_twice()) {
			close(orders[i][1]);
			open_node_as(uids[i], orders[i][0]);
		}
		close(ends[i][1]);
	}
	if (strcmp(watch_method(watch), "BPF"))
		cr_skip_test("needs BPF");

	for (size_t i = 0; i < COUNT_OF(uids); i++) {
		struct guard *guard = guard_create(watch, &caller, UUID);

		cr_assert(write(orders[i][1], "", 1) == 1 && !read(ends[i][0], &byte, 1));

		const char *refusal = guard_refusal(guard);
		cr_assert(uids[i] == STRANGER ? !!strstr(refusal, "has opened") : !refusal);

		/* A long gap between looks matters only once root has opened the node. */
		usleep(refusal ? 0 : 300000);
		cr_assert_eq(!guard_refusal(guard), uids[i] == OWNER);
		guard_destroy(guard);
	}
	cr_assert_str_empty(first_refusal());
}

/* Asks from a pid namespace of its own, in which the owner has a context. */
static bool objects_in_container(const char *words)
{
	int status;
	pid_t child = fork();

	if (!child) {
		if (unshare(CLONE_NEWPID) || !make_mounts_private())
			_exit(2);
		if (fork())
			_exit(wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1);
		if (mount("proc", "/proc", "proc", 0, NULL))
			_exit(2);
		start_user(OWNER, false);
		_exit(*words ? !strstr(first_refusal(), words) : *first_refusal() != '\0');
	}
	waitpid(child, &status, 0);
	if (WEXITSTATUS(status) == 2)
		cr_skip_test("needs a pid namespace");
	return !status;
}

Test(guard, in_a_container_it_accounts_for_the_devices_memory)
{
	cr_assert(objects_in_container(""));
	g_setenv("DOUBLE_MANAGEMENT", "host_pids", true);
	cr_assert(objects_in_container("pids may be the host's"));
	g_unsetenv("DOUBLE_MANAGEMENT");
	start_user(OWNER, false);
	cr_assert(objects_in_container("may be another container's"));
}

Test(guard, the_files_that_linux_keeps_in_a_gpus_memory_are_no_context)
{
	if (!g_file_test("/sys/devices/system/node/node0/meminfo", G_FILE_TEST_EXISTS))
		cr_skip_test("needs a kernel with NUMA");
	g_setenv("DOUBLE_MANAGEMENT", "cached", true);
	cr_assert(objects_in_container("may be another container's"));
	g_setenv("DOUBLE_MANAGEMENT", "cached numa", true);
	cr_assert(objects_in_container(""));
}
