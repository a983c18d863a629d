#include "client/run/block.h"

#include <signal.h>
#include <unistd.h>

#include "client/base/signals.h"
#include "proto/protocol.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"

struct block {
	bool has_ended;
	int interruption;
};

bool block_settle_options(struct options *options, GError **error)
{
	const char *refused = replay_mode_reruns(options->replay_mode) ? "Application replay"
			      : options->top_count                     ? "--top"
			      : options->repeat_for                    ? "--repeat-for"
			      : options->timeout                       ? "--timeout"
								       : NULL;

	options->is_block = true;
	options->kill = options->has_other_ranks = false;
	options->rank = 0;
	return !refused ||
	       fail(error,
		    "%s needs a program that acu starts, and cannot be used with a block. Use "
		    "acu.run()%s.",
		    refused, options->timeout ? ", or --time-budget" : "");
}

void block_leave_parent(struct options *options)
{
	options->block_pid = getppid();
	if (fork() > 0)
		_exit(EXIT_SUCCESS);
}

static void on_input(int fd, short events, void *block)
{
	(void)fd, (void)events;
	((struct block *)block)->has_ended = true;
}

static void on_signal(int fd, short events, void *block)
{
	(void)events;
	((struct block *)block)->interruption = signals_take_interruption(fd);
}

int block_wait(struct event_base *loop, const Acu__SessionGrant *grant, int signal_fd)
{
	struct block block = { 0 };
	struct event *input = event_new(loop, STDIN_FILENO, EV_READ, on_input, &block);
	struct event *signals = event_new(loop, signal_fd, EV_READ | EV_PERSIST, on_signal, &block);

	for (size_t i = 0; i < grant->n_environment; i++)
		if (g_str_equal(grant->environment[i]->name, AGENT_SOCKET_VARIABLE))
			dprintf(STDIN_FILENO, "%s%c", grant->environment[i]->value, '\0');
	block.has_ended = event_add(input, NULL) != 0;
	event_add(signals, NULL);
	while (!block.has_ended && !block.interruption)
		event_base_loop(loop, EVLOOP_ONCE);
	event_free(signals);
	event_free(input);
	return block.interruption;
}
