/* Stands in for a runtime's part of the agent, and uses the link as its arguments say. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/link/link.h"
#include "proto/protocol.h"

static void send_too_much(void)
{
	Acu__CounterChunk chunk = ACU__COUNTER_CHUNK__INIT;

	chunk.data = (ProtobufCBinaryData){ MESSAGE_MAX_BYTES, calloc(1, MESSAGE_MAX_BYTES) };
	link_send(AGENT_MESSAGE(COUNTERS, counters, &chunk));
	free(chunk.data.data);
}

static void send_nonsense(void)
{
	message_free(link_call(AGENT_MESSAGE(LEASE_DEVICE, lease_device, UINT32_MAX)));
}

int main(int argc, char **argv)
{
	static const Acu__Welcome *volatile welcome;

	welcome = link_greet("cuda");
	for (int i = 1; welcome && i < argc; i++) {
		const char *word = argv[i];
		enum link_sender sender = strstr(word, ":opencl") ? LINK_OPENCL : LINK_CUDA;

		if (strstr(word, "expect:"))
			link_expect_more(sender);
		else if (strstr(word, "goodbye:"))
			link_expect_no_more(sender);
		else if (!strcmp(word, "abandon"))
			link_abandon_program("its memory could not be put back");
		else if (!strcmp(word, "too-much"))
			send_too_much();
		else if (!strcmp(word, "nonsense"))
			send_nonsense();
		else
			printf("%d %" PRId64 "\n", welcome->settings->replay_memory,
			       welcome->settings->replay_host_bytes);
	}
	return !welcome;
}
