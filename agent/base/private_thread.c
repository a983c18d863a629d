#include "agent/base/private_thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/base/threads.h"
#include "proto/support/clock.h"

/* Enough for an answer from the worker. */
#define POLL_NS (500 * NS_PER_US)

/* For kernels before 5.9. /proc/self would list the program's table. */
static bool unshare_and_close_all(void)
{
	static const char path[] = "/proc/thread-self/fd";

	if (access(path, R_OK) || unshare(CLONE_FILES))
		return false;
	/* The table may be full. */
	close(STDIN_FILENO);

	DIR *listing = opendir(path);
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (*entry->d_name != '.' && fd != dirfd(listing))
			close(fd);
	}
	if (listing)
		closedir(listing);
	return true;
}

/*
 * Record locks belong to a table, so closing the copies leaves the program's alone. Under a system
 * call filter that refuses both ways, the thread works with the program's table.
 */
static void leave_programs_table(void)
{
	if (close_range(0, ~0U, CLOSE_RANGE_UNSHARE) && !unshare_and_close_all())
		return;
	/* Otherwise a library's complaint would go into one of our sockets. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		open("/dev/null", O_RDWR);
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

/* After a sleep, a virtual CPU can be so slow that the program's next timed launch shows it. */
static bool poll_briefly(sem_t *semaphore)
{
	for (int64_t deadline_ns = clock_now_ns() + POLL_NS; clock_now_ns() < deadline_ns;)
		if (!sem_trywait(semaphore))
			return true;
	return false;
}

static void *serve(void *data)
{
	struct private_thread *thread = data;

	leave_programs_table();
	for (await(&thread->has_job); thread->job; await(&thread->has_job)) {
		thread->job(thread->data);
		sem_post(&thread->is_done);
	}
	return NULL;
}

bool private_thread_run(struct private_thread *thread, void (*job)(void *data), void *data)
{
	int saved_errno = errno, cancellation;

	if (!thread->process) {
		sem_init(&thread->has_job, 0, 0);
		sem_init(&thread->is_done, 0, 0);
		if (threads_start(&thread->id, serve, thread))
			thread->process = getpid();
	}
	if (thread->process != getpid())
		return false;
	thread->job = job;
	thread->data = data;
	/* The job works on the caller's stack. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	sem_post(&thread->has_job);
	if (!poll_briefly(&thread->is_done))
		await(&thread->is_done);
	pthread_setcancelstate(cancellation, NULL);
	errno = saved_errno;
	return true;
}

void private_thread_stop(struct private_thread *thread)
{
	if (thread->process != getpid())
		return;
	thread->job = NULL;
	sem_post(&thread->has_job);
	pthread_join(thread->id, NULL);
	thread->process = 0;
}
