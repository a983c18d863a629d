/*
 * A thread with a table of descriptors of its own, which starts out empty. The program can neither
 * close nor inherit what is opened there. Threads that it starts share that table.
 */
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <sys/types.h>

/* Starts out zeroed. */
struct private_thread {
	pthread_t id;
	pid_t process;
	sem_t has_job;
	sem_t is_done;
	void (*job)(void *data);
	void *data;
};

/*
 * Runs the job there and waits for it. The caller serialises its calls. False if the thread cannot
 * be started, and in a child that was forked after its start. A job has no standard streams, and
 * must not load a library, as the caller may hold the loader's lock.
 */
bool private_thread_run(struct private_thread *thread, void (*job)(void *data), void *data);

/* Ends the thread, which closes its descriptors. The next job starts another. */
void private_thread_stop(struct private_thread *thread);
