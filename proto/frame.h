/*
 * nanomsg's IPC wire format for PAIR sockets, which every acud connection speaks: a greeting from
 * each side, then messages behind a type byte and a big-endian length.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#define FRAME_GREETING "\0SP\0\0\x10\0\0"
#define FRAME_GREETING_BYTES 8
#define FRAME_HEADER_BYTES 9

/* Returns header and body for free(), or NULL if the message is too large to send. */
uint8_t *frame_pack(const ProtobufCMessage *message, size_t *size);

/* Returns the length of the body, -EPROTO for a foreign header or -EMSGSIZE. */
long frame_body_bytes(const uint8_t header[FRAME_HEADER_BYTES]);
