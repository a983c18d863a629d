/* One nanomsg PAIR socket, guarded against the ways in which that library aborts or hangs. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* The caller serialises all of these. Deadlines are by clock_now_ns(). */
bool transport_connect(const char *path);
bool transport_send(const ProtobufCMessage *message, int64_t deadline);
/* For message_free(), or NULL. */
void *transport_receive(const ProtobufCMessageDescriptor *type, int64_t deadline);
void transport_close(void);
