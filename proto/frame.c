#include "proto/frame.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/message.h"
#include "proto/protocol.h"

#define FRAME_TYPE_NORMAL 1

uint8_t *frame_pack(const ProtobufCMessage *message, size_t *size)
{
	uint8_t *frame = message_pack(message, FRAME_HEADER_BYTES, size);

	if (!frame || *size > MESSAGE_MAX_BYTES) {
		free(frame);
		return NULL;
	}

	uint64_t length = htobe64(*size);
	frame[0] = FRAME_TYPE_NORMAL;
	memcpy(frame + 1, &length, sizeof(length));
	*size += FRAME_HEADER_BYTES;
	return frame;
}

long frame_body_bytes(const uint8_t header[FRAME_HEADER_BYTES])
{
	uint64_t length;

	if (header[0] != FRAME_TYPE_NORMAL)
		return -EPROTO;
	memcpy(&length, header + 1, sizeof(length));
	length = be64toh(length);
	return length > MESSAGE_MAX_BYTES ? -EMSGSIZE : (long)length;
}
