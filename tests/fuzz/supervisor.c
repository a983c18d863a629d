/* Workers that say anything, and go at any time, leave no claim behind. */
#include "daemon/root/supervisor/requests.h"
#include "daemon/root/supervisor/workers.h"
#include "daemon/root/totals/dispatch_table.h"
#include "proto/message.h"
#include "tests/fuzz/composer.h"

#define SESSIONS 4

static void admit(struct requests *requests, struct supervised *session, unsigned number,
		  const struct config *config)
{
	static uint64_t last_id;
	const struct credentials who = { .uid = number / 2 };

	*session = (struct supervised){
		.caller = { .id = ++last_id, .uid = who.uid, .rights = config_rights(config, &who) }
	};
	requests_add_session(requests, session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct event_base *loop;
	static struct config *config;
	static struct requests requests;
	struct supervised sessions[SESSIONS];
	struct choices choices = { data, size };

	if (!loop) {
		/* Nobody may lock clocks, as this machine's devices may be real. */
		config = config_parse("fuzz", "[access]\ndevice-counters = 0\nclocks = none", NULL);
		loop = event_base_new();
		requests_init(&requests, loop, config, "/nonexistent");
		requests.dispatches = dispatch_table_create((struct dispatch_limits){ 8, 4, 1, 1 });
	}
	for (unsigned i = 0; i < SESSIONS; i++)
		admit(&requests, &sessions[i], i, config);
	while (choices.size) {
		unsigned number = choose(&choices) % SESSIONS;
		struct supervised *session = &sessions[number];
		g_autoptr(GByteArray) bytes =
			compose(&choices, &acu__supervisor_request__descriptor);
		Acu__SupervisorRequest *request = message_unpack(
			&acu__supervisor_request__descriptor, bytes->data, bytes->len);

		if (!request || requests_answer(session, request)) {
			requests_remove_session(session);
			admit(&requests, session, number, config);
		}
		message_free(request);
	}
	for (unsigned i = 0; i < SESSIONS; i++)
		requests_remove_session(&sessions[i]);

	g_autoptr(GPtrArray) leftovers = lease_table_claims(requests.leases);
	g_assert(!leftovers->len);
	event_base_loop(loop, EVLOOP_NONBLOCK);
	return 0;
}
