#include "daemon/user/helpers/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "daemon/backends/backend.h"
#include "proto/channel.h"
#include "proto/message.h"
#include "proto/protocol.h"

/* It leaves acu room to give the files longer numbers. */
#define CODE_MAX_BYTES (MESSAGE_MAX_BYTES / 2)

struct decoder {
	struct event_base *loop;
	struct channel *client;
	Acu__DecodeRequest *request;
	bool has_client_left;
};

void decoder_send(struct decoder *decoder, const Acu__Code *code, const GPtrArray *files)
{
	Acu__DecodedFunction answer = ACU__DECODED_FUNCTION__INIT;
	Acu__Code sent = *code;

	if (acu__code__get_packed_size(code) > CODE_MAX_BYTES) {
		sent.n_assembly = 0;
		sent.why_no_assembly = "the function is too long for a report";
	}
	answer.code = &sent;
	answer.n_files = files ? files->len : 0;
	answer.files = files ? (Acu__SourceFile **)files->pdata : NULL;
	channel_send(decoder->client, &answer.base);
	while (channel_unsent_bytes(decoder->client) && !decoder->has_client_left)
		event_base_loop(decoder->loop, EVLOOP_ONCE);
}

void decoder_refuse(struct decoder *decoder, const Acu__Function *function, const char *why)
{
	Acu__Code code = ACU__CODE__INIT;

	code.function = function->id;
	code.why_no_assembly = code.why_no_lines = (char *)why;
	decoder_send(decoder, &code, NULL);
}

static void decode(struct decoder *decoder, const Acu__DecodeRequest *request)
{
	const struct backend *backend = backend_find(request->backend);

	if (backend && backend->decode)
		backend->decode(decoder, request);
	else
		for (size_t i = 0; i < request->n_functions; i++)
			decoder_refuse(decoder, request->functions[i],
				       "acu cannot read the binaries of this back end");
}

static int on_request(void *owner, void *message)
{
	struct decoder *decoder = owner;

	if (decoder->request)
		return -EPROTO;
	decoder->request = message_copy(message);
	return 0;
}

static void on_client_end(void *owner, int error)
{
	(void)error;
	((struct decoder *)owner)->has_client_left = true;
}

int decoder_run(int fd)
{
	static const struct channel_handlers handlers = { &acu__decode_request__descriptor,
							  on_request, on_client_end };
	struct decoder decoder = { .loop = event_base_new() };

	/* Only acu limits its time. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A disassembler that had it would keep acu waiting. */
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	decoder.client = channel_create(decoder.loop, fd, &handlers, &decoder);
	while (!decoder.request && !decoder.has_client_left)
		event_base_loop(decoder.loop, EVLOOP_ONCE);

	int status = decoder.request ? EXIT_SUCCESS : EXIT_FAILURE;
	if (decoder.request)
		decode(&decoder, decoder.request);
	message_free(decoder.request);
	channel_destroy(decoder.client);
	event_base_free(decoder.loop);
	return status;
}
