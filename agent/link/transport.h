/* One nanomsg PAIR socket, guarded against the ways in which that library aborts or hangs. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#define TRANSPORT_NO_DEADLINE INT64_MAX
#define TRANSPORT_GONE "acud has gone away"
#define TRANSPORT_SILENT "acud does not answer"
#define TRANSPORT_GARBLED "acud's answer makes no sense"

/* Comes first, on a thread of the program. transport_connect() fails if this has failed. */
void transport_load(void);

/*
 * The others are for one private thread. Deadlines are by clock_now_ns(). `handshake` is another
 * connection to the same worker, whose end shows that waiting is in vain.
 */
bool transport_connect(const char *path, int handshake, int64_t deadline);
bool transport_send(const ProtobufCMessage *message, int64_t deadline);
/* For message_free(), or NULL. */
void *transport_receive(const ProtobufCMessageDescriptor *type, int64_t deadline);
/* Also after a connection has failed. */
void transport_close(void);

/* Why the last of them failed. */
const char *transport_failure(void);
