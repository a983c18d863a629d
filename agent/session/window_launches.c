#include "agent/session/window_launches.h"

#include "agent/link/link.h"
#include "proto/session_memory.h"

void window_launches_send(void)
{
	struct launch_buffer *buffer = link_launch_buffer();

	if (!buffer || !buffer->size)
		return;

	const ProtobufCBinaryData packed = { buffer->size, buffer->bytes };
	link_send(AGENT_MESSAGE(WINDOW_LAUNCHES, window_launches, packed));
	buffer->size = 0;
	buffer->sent_count++;
}

void window_launches_add(struct launch *launch)
{
	struct launch_buffer *buffer = link_launch_buffer();
	Acu__LaunchBatch batch = ACU__LAUNCH_BATCH__INIT;
	Acu__Launch message = launch_message(launch);

	batch.launches = &(Acu__Launch *){ &message };
	batch.n_launches = 1;

	size_t size = acu__launch_batch__get_packed_size(&batch);
	if (buffer && buffer->size + size > sizeof(buffer->bytes))
		window_launches_send();
	if (buffer && size <= sizeof(buffer->bytes))
		buffer->size += acu__launch_batch__pack(&batch, buffer->bytes + buffer->size);
	else
		link_send(AGENT_MESSAGE(WINDOW_LAUNCH, window_launch, &message));
}
