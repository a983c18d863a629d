/*
 * The connection that a monitored process makes to the service by itself. It is a plain socket:
 * nanomsg would not tell who serves it, and would start a worker with each of its retries.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* The longest that a thread of the program waits for an answer. */
#define SERVICE_WAIT_SECONDS 5

/* Gets a worker, which speaks agent.proto from then on. Tells the user why, if it fails. */
bool service_connect(int64_t deadline);

/* As in transport.h. */
bool service_send(const ProtobufCMessage *message, int64_t deadline);
void *service_receive(const ProtobufCMessageDescriptor *type, int64_t deadline);

/* Also safe in a forked child. */
void service_close(void);

/* Why the last send or receive failed. */
const char *service_failure(void);
