/* Workers that say anything, and go at any time, leave no claim behind. */
#include "daemon/root/supervisor/admission.h"
#include "daemon/root/supervisor/requests.h"
#include "daemon/root/totals/dispatch_table.h"
#include "proto/message.h"
#include "tests/fuzz/composer.h"

#define VISITORS 4

static void admit(struct desk *desk, struct visitor *visitor, unsigned number,
		  const struct config *config)
{
	static uint64_t last_id;
	const struct credentials who = { .uid = number / 2 };

	*visitor = (struct visitor){ .caller = { .id = ++last_id,
						 .uid = who.uid,
						 .rights = admission_rights(config, &who) } };
	desk_admit(desk, visitor);
}

static void on_leftover(const struct lease_claim *claim, void *unused)
{
	(void)unused;
	g_error("ticket %" G_GUINT64_FORMAT " outlived its session", claim->ticket);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct event_base *loop;
	static struct config *config;
	static struct desk desk;
	struct visitor visitors[VISITORS];
	struct choices choices = { data, size };

	if (!loop) {
		/* Nobody may lock clocks, as this machine's devices may be real. */
		config = config_parse("fuzz", "[access]\ndevice-counters = 0\nclocks = none", NULL);
		loop = event_base_new();
		desk_init(&desk, loop, config, "/nonexistent");
		desk.dispatches = dispatch_table_create((struct dispatch_limits){ 8, 4, 1 });
	}
	for (unsigned i = 0; i < VISITORS; i++)
		admit(&desk, &visitors[i], i, config);
	while (choices.size) {
		unsigned number = choose(&choices) % VISITORS;
		struct visitor *visitor = &visitors[number];
		g_autoptr(GByteArray) bytes =
			compose(&choices, &acu__supervisor_request__descriptor);
		Acu__SupervisorRequest *request = message_unpack(
			&acu__supervisor_request__descriptor, bytes->data, bytes->len);

		if (!request || desk_answer(visitor, request)) {
			desk_dismiss(visitor);
			admit(&desk, visitor, number, config);
		}
		message_free(request);
	}
	for (unsigned i = 0; i < VISITORS; i++)
		desk_dismiss(&visitors[i]);
	lease_table_visit(desk.leases, on_leftover, NULL);
	event_base_loop(loop, EVLOOP_NONBLOCK);
	return 0;
}
