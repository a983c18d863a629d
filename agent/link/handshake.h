/*
 * The plain connection that an agent makes before nanomsg's, for what that library cannot tell: who
 * serves a socket, why a connection is refused, and whether a silent worker is still there. It
 * carries at most one message in each direction.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

void handshake_send(int fd, const ProtobufCMessage *message);

/* For message_free(), or NULL with errno at ETIMEDOUT, ECONNRESET or EBADMSG. */
void *handshake_receive(int fd, const ProtobufCMessageDescriptor *type, int64_t deadline);

bool handshake_is_hung_up(int fd);
