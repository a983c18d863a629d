/* Tells the threads that the agent and vendor libraries add to a process from the program's own. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct thread_name {
	char text[16];
};

/* A new thread takes its creator's name, so those that start between these two calls are ours. */
struct thread_name threads_claim_new(void);
void threads_stop_claiming(struct thread_name own);

/* Starts a thread of ours that takes no signals. */
bool threads_start(pthread_t *thread, void *(*run)(void *data), void *data);

/* The processor time of the program's other threads. It stands still while none runs. -1 if
 * unknown. */
int64_t threads_others_time_ns(void);
/* For an earlier result of that. False if it cannot be told. */
bool threads_were_idle_since(int64_t others_time_ns);

/* Ends the thread that reads that time, until it is needed again. */
void threads_stop_reader(void);
