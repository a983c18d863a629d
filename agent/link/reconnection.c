#include "agent/link/reconnection.h"

#include <unistd.h>

#include "agent/base/exit.h"
#include "agent/base/stderr_log.h"
#include "agent/link/handshake.h"
#include "agent/link/transport.h"
#include "proto/message.h"
#include "proto/support/clock.h"

#define PAUSE_MIN_NS (50 * NS_PER_MS)
#define PAUSE_MAX_NS (5 * NS_PER_SECOND)
/* A restart is over sooner, and is worth no line. */
#define QUIET_NS (10 * NS_PER_SECOND)

struct attempt {
	const struct reconnection *reconnection;
	int service;
	char complaint[HANDSHAKE_COMPLAINT_BYTES];
};

static bool is_introduction(const Acu__WorkerReply *reply)
{
	return reply && (reply->kind_case == ACU__WORKER_REPLY__KIND_WELCOME ||
			 reply->kind_case == ACU__WORKER_REPLY__KIND_PLAN);
}

void reconnection_remember(struct reconnection *reconnection, const Acu__AgentMessage *message,
			   const Acu__WorkerReply *reply)
{
	Acu__AgentMessage *copy = is_introduction(reply) ? message_copy(&message->base) : NULL;

	if (is_introduction(reply) && (!copy || !vector_push(&reconnection->introductions, copy))) {
		message_free(copy);
		reconnection->is_called_off = true;
	}
}

static bool introduce(const Acu__AgentMessage *message, int64_t deadline)
{
	Acu__WorkerReply *reply =
		transport_send(&message->base, deadline)
			? transport_receive(&acu__worker_reply__descriptor, deadline)
			: NULL;
	bool is_taken = is_introduction(reply);

	message_free(reply);
	return is_taken;
}

static void attempt_job(void *data)
{
	struct attempt *attempt = data;
	const struct reconnection *reconnection = attempt->reconnection;
	int64_t deadline = clock_now_ns() + SERVICE_WAIT_SECONDS * NS_PER_SECOND;

	attempt->service = handshake_with_service(reconnection->path, deadline, attempt->complaint);
	for (size_t i = 0; attempt->service >= 0 && i < reconnection->introductions.count; i++) {
		if (!introduce(reconnection->introductions.items[i], deadline)) {
			transport_close();
			close(attempt->service);
			attempt->service = -1;
		}
	}
}

/* An exit cannot wait long, so it ends a pause. */
static void pause_for(const struct reconnection *reconnection, int64_t pause_ns)
{
	int64_t end_ns = clock_now_ns() + pause_ns;

	do
		clock_sleep_ns(PAUSE_MIN_NS);
	while (clock_now_ns() < end_ns && !reconnection->is_called_off && !exit_has_begun());
}

int reconnection_run(struct reconnection *reconnection, struct private_thread *thread)
{
	struct attempt attempt = { reconnection, -1, TRANSPORT_GONE "." };
	int64_t start_ns = clock_now_ns();
	bool has_warned = false;

	while (reconnection->path && private_thread_run(thread, attempt_job, &attempt) &&
	       attempt.service < 0 && !reconnection->is_called_off) {
		int64_t waited_ns = clock_now_ns() - start_ns;

		if (!has_warned && waited_ns > QUIET_NS) {
			stderr_log("WARNING", "Dispatches are kept until acud is back: %s",
				   attempt.complaint);
			has_warned = true;
		}
		pause_for(reconnection,
			  waited_ns / 2 < PAUSE_MAX_NS ? waited_ns / 2 : PAUSE_MAX_NS);
	}
	return attempt.service;
}

void reconnection_finish(struct reconnection *reconnection)
{
	while (reconnection->introductions.count)
		message_free(
			reconnection->introductions.items[--reconnection->introductions.count]);
	free(reconnection->introductions.items);
	free(reconnection->path);
}
