#include "agent/base/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/base/lock.h"
#include "agent/base/private_thread.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/driver_thread.h"

static struct {
	pthread_mutex_t lock;
	struct private_thread thread;
} reader = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct thread_name threads_claim_new(void)
{
	struct thread_name own = { "" };

	prctl(PR_GET_NAME, own.text);
	prctl(PR_SET_NAME, AGENT_THREAD_NAME);
	return own;
}

void threads_stop_claiming(struct thread_name own)
{
	prctl(PR_SET_NAME, own.text);
}

bool threads_start(pthread_t *thread, void *(*run)(void *data), void *data)
{
	sigset_t all, previous;
	/* A thread that named itself would pass for the program's until it had run. */
	struct thread_name own = threads_claim_new();

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	bool has_started = !pthread_create(thread, NULL, run, data);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	threads_stop_claiming(own);
	return has_started;
}

static bool is_a_tools_name(const char *name)
{
	return is_driver_thread(name) || !strcmp(name, AGENT_THREAD_NAME "\n");
}

static bool is_the_programs(pid_t thread)
{
	char path[sizeof("/proc/self/task/-2147483648/comm")];
	char name[sizeof(struct thread_name) + 1] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/comm", thread);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_named = fd >= 0 && read(fd, name, sizeof(name) - 1) > 0;
	if (fd >= 0)
		close(fd);
	return !is_named || !is_a_tools_name(name);
}

/* Linux's encoding, which pthread_getcpuclockid() uses too. Unlike /proc, it is exact. */
static clockid_t clock_of(pid_t thread)
{
	return (clockid_t)(~(unsigned)thread << 3 | 6);
}

struct time_query {
	pid_t caller;
	int64_t others_ns;
};

static void add_up_others(void *data)
{
	struct time_query *query = data;
	DIR *listing = opendir("/proc/self/task");
	pid_t own = query->caller;
	bool has_seen_own = false;
	int64_t total = 0;

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
		struct timespec spent;

		has_seen_own |= thread == own;
		if (thread && thread != own && is_the_programs(thread) &&
		    !clock_gettime(clock_of(thread), &spent))
			total += spent.tv_sec * NS_PER_SECOND + spent.tv_nsec;
	}
	closedir(listing);
	/* The /proc of another pid namespace lists numbers that mean nothing here. */
	if (has_seen_own)
		query->others_ns = total;
}

int64_t threads_others_time_ns(void)
{
	struct time_query query = { gettid(), -1 };

	lock_take(&reader.lock, LOCK_THREAD_READER);
	private_thread_run(&reader.thread, add_up_others, &query);
	lock_release(&reader.lock, LOCK_THREAD_READER);
	return query.others_ns;
}

bool threads_were_idle_since(int64_t others_time_ns)
{
	return others_time_ns >= 0 && others_time_ns == threads_others_time_ns();
}

void threads_stop_reader(void)
{
	lock_take(&reader.lock, LOCK_THREAD_READER);
	private_thread_stop(&reader.thread);
	lock_release(&reader.lock, LOCK_THREAD_READER);
}
