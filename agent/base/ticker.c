#include "agent/base/ticker.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/base/threads.h"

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

unsigned ticker_ask(struct ticker *ticker)
{
	unsigned number = ++ticker->asked;

	wake_all(&ticker->asked);
	return number;
}

bool ticker_await(struct ticker *ticker, unsigned number, int64_t deadline_ns)
{
	return !ticker->must_stop && await_at_least(&ticker->served, number, deadline_ns);
}

static void serve(struct ticker *ticker, unsigned number)
{
	if (atomic_exchange(&ticker->served, number) != number)
		wake_all(&ticker->served);
}

static void *run(void *data)
{
	struct ticker *ticker = data;

	while (!ticker->must_stop) {
		await_at_least(&ticker->asked, ticker->served + 1,
			       clock_now_ns() + ticker->interval_ns);

		unsigned number = ticker->asked;
		if (!ticker->must_stop && !ticker->tick(number != ticker->served))
			ticker->must_stop = true;
		serve(ticker, number);
	}
	/* No thread is left waiting for a tick that will not come. */
	serve(ticker, ticker->asked);
	return NULL;
}

void ticker_start(struct ticker *ticker, int64_t interval_ns, bool (*tick)(bool is_asked))
{
	ticker->tick = tick;
	ticker->interval_ns = interval_ns;
	ticker->must_stop = false;
	serve(ticker, ticker->asked);
	ticker->process = threads_start(&ticker->thread, run, ticker) ? getpid() : 0;
	if (!ticker->process)
		ticker->must_stop = true;
}

void ticker_stop(struct ticker *ticker)
{
	ticker->must_stop = true;
	ticker_ask(ticker);
	if (ticker->process == getpid())
		pthread_join(ticker->thread, NULL);
	ticker->process = 0;
}
