/* A worker survives whatever its client, its agent and its supervisor say, in any order. */
#include "daemon/user/worker/worker.h"

#include <endian.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent.pb-c.h"
#include "proto/frame.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/session_folder.h"
#include "proto/text/text_format.h"
#include "supervisor.pb-c.h"
#include "tests/fuzz/composer.h"

enum route {
	CLIENT,
	SUPERVISOR,
	AGENT,
	ROUTE_COUNT
};

static const ProtobufCMessageDescriptor *const types[] = {
	[CLIENT] = &acu__client_message__descriptor,
	[SUPERVISOR] = &acu__supervisor_message__descriptor,
	[AGENT] = &acu__agent_message__descriptor,
};

#define PROTOCOL "protocol: " G_STRINGIFY(PROTOCOL_VERSION)

/* A session's first steps. The input's first byte says how many are taken before its own. */
static const struct step {
	enum route route;
	const char *text;
} opening[] = {
	{ SUPERVISOR, "rights {}" },
	{ CLIENT,
	  "request { " PROTOCOL " settings { filter {} } metrics: 'ppu__time_duration.sum' }" },
	{ SUPERVISOR, "service { admitted: true }" },
	{ AGENT, "hello { " PROTOCOL " runtime: 'opencl' }" },
	{ AGENT, "device { runtime: 'opencl' }" },
	{ AGENT, "function { mangled: '_Z1fv' }" },
};

/* Those of a monitored process. */
static const struct step counting_opening[] = {
	{ SUPERVISOR, "rights {}" },
	{ CLIENT, "counting { " PROTOCOL " }" },
	{ SUPERVISOR, "service { admitted: true }" },
	{ AGENT, "hello { " PROTOCOL " runtime: 'opencl' }" },
	{ AGENT, "device { runtime: 'opencl' }" },
	{ AGENT, "trace { sites { name: '_Z1fv' } site_places: 0 start_steps: 1 durations: 1 "
		 "correlation_steps: 1 }" },
	{ SUPERVISOR, "counted: true" },
};

struct rig {
	struct event_base *loop;
	int fds[ROUTE_COUNT];
	bool has_ended;
};

static void say(struct rig *rig, enum route route, const uint8_t *bytes, size_t size)
{
	uint8_t header[FRAME_HEADER_BYTES] = { 1 };
	uint64_t length = htobe64(size);

	memcpy(header + 1, &length, sizeof(length));
	send(rig->fds[route], header, sizeof(header), MSG_DONTWAIT | MSG_NOSIGNAL);
	send(rig->fds[route], bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	event_base_loop(rig->loop, EVLOOP_NONBLOCK);
	rig->has_ended = event_base_got_break(rig->loop);
}

static int bytes_waiting(const struct rig *rig, enum route route)
{
	int count = 0;

	ioctl(rig->fds[route], FIONREAD, &count);
	return count;
}

static void take_step(struct rig *rig, const struct step *step)
{
	void *message = text_format_parse(types[step->route], step->text,
					  &(struct text_format_hooks){ 0 }, NULL);
	size_t size;

	g_assert(message);

	uint8_t *bytes = message_pack(message, 0, &size);
	say(rig, step->route, bytes, size);
	free(bytes);
	message_free(message);

	/* Were the session refused, nothing worth fuzzing would be reached. */
	g_assert(step->route != AGENT || bytes_waiting(rig, AGENT) > FRAME_GREETING_BYTES);
}

static int join(struct rig *rig, enum route route)
{
	int pair[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	rig->fds[route] = pair[0];
	return pair[1];
}

static void connect_agent(struct rig *rig, const char *folder, int listener)
{
	g_autofree char *path = g_build_filename(folder, SESSION_AGENTS_NAME, NULL);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	listen(listener, 1);
	rig->fds[AGENT] = socket(AF_UNIX, SOCK_STREAM, 0);
	g_assert(!connect(rig->fds[AGENT], (struct sockaddr *)&address, sizeof(address)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rig rig = { .loop = event_base_new() };
	struct worker_sockets sockets = { join(&rig, CLIENT), join(&rig, SUPERVISOR), { 0 } };
	g_autofree char *folder = session_folder_create(NULL, geteuid(), &sockets.session, NULL);
	struct worker *worker = worker_create(rig.loop, folder, sockets);
	struct choices choices = { data, size };

	uint8_t start = choose(&choices);
	bool is_counting = start / 8 % 4 == 3;
	const struct step *steps = is_counting ? counting_opening : opening;
	size_t step_count = is_counting ? G_N_ELEMENTS(counting_opening) : G_N_ELEMENTS(opening);

	connect_agent(&rig, folder, sockets.session.agents);
	for (enum route route = 0; route < ROUTE_COUNT; route++)
		send(rig.fds[route], FRAME_GREETING, FRAME_GREETING_BYTES, 0);
	for (size_t i = 0; i <= start % 8 && i < step_count; i++)
		take_step(&rig, &steps[i]);
	while (choices.size && !rig.has_ended) {
		enum route route = choose(&choices) % 2 ? AGENT : choose(&choices) % AGENT;
		g_autoptr(GByteArray) bytes = compose(&choices, types[route]);

		say(&rig, route, bytes->data, bytes->len);
	}

	worker_destroy(worker);
	session_folder_remove(folder);
	for (enum route route = 0; route < ROUTE_COUNT; route++)
		close(rig.fds[route]);
	event_base_free(rig.loop);
	return 0;
}
