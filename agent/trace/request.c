#include "agent/trace/request.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/support/clock.h"

static void wake_all(atomic_uint *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static bool await_at_least(atomic_uint *word, unsigned number, int64_t deadline_ns)
{
	const struct timespec deadline = clock_timespec(deadline_ns);

	/* The difference keeps its sign when the numbers wrap. */
	for (unsigned seen; (int)((seen = *word) - number) < 0;) {
		if (clock_now_ns() >= deadline_ns)
			return false;
		syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, seen, &deadline, NULL,
			FUTEX_BITSET_MATCH_ANY);
	}
	return true;
}

unsigned request_make(struct requests *requests)
{
	unsigned number = ++requests->made;

	wake_all(&requests->made);
	return number;
}

bool request_await(struct requests *requests, unsigned number, int64_t deadline_ns)
{
	return await_at_least(&requests->served, number, deadline_ns);
}

bool request_take(struct requests *requests, int64_t deadline_ns, unsigned *number)
{
	await_at_least(&requests->made, requests->served + 1, deadline_ns);
	*number = requests->made;
	return *number != requests->served;
}

void request_finish(struct requests *requests, unsigned number)
{
	if (atomic_exchange(&requests->served, number) != number)
		wake_all(&requests->served);
}
