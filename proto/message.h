/* Protobuf messages to and from bytes. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/*
 * Returns NULL for malformed bytes, and for bytes that would take far more memory than they fill.
 * Release the result with message_free().
 */
void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size);

/* Packs behind `headroom` unset bytes. `size` excludes them. Returns NULL without memory. */
uint8_t *message_pack(const ProtobufCMessage *message, size_t headroom, size_t *size);

/* A deep copy for message_free(), or NULL without memory. */
void *message_copy(const ProtobufCMessage *message);

bool message_equal(const ProtobufCMessage *a, const ProtobufCMessage *b);

void message_free(void *message);

static inline void message_free_variable(void *variable)
{
	message_free(*(void **)variable);
}

/* For a variable whose message is freed as it goes out of scope. */
#define auto_message __attribute__((cleanup(message_free_variable)))

/* Initialises a message whose `kind` is one field: MESSAGE_WITH(ACU__RECORD, END, end, &end). */
#define MESSAGE_WITH(TYPE, KIND, field, ...)                             \
	{                                                                \
		.base = PROTOBUF_C_MESSAGE_INIT(&TYPE##_DESCRIPTOR),     \
		.kind_case = TYPE##__KIND_##KIND, .field = (__VA_ARGS__) \
	}

/* The same as an argument: channel_send(channel, MESSAGE_OF(Acu__Record, ACU__RECORD, ...)). */
#define MESSAGE_OF(Type, ...) (&((Type)MESSAGE_WITH(__VA_ARGS__)).base)

#define ACU__RECORD_DESCRIPTOR acu__record__descriptor
#define ACU__CLIENT_MESSAGE_DESCRIPTOR acu__client_message__descriptor
#define ACU__SESSION_MESSAGE_DESCRIPTOR acu__session_message__descriptor
#define ACU__AGENT_MESSAGE_DESCRIPTOR acu__agent_message__descriptor
#define ACU__WORKER_REPLY_DESCRIPTOR acu__worker_reply__descriptor
#define ACU__CLOCK_REQUEST_DESCRIPTOR acu__clock_request__descriptor
#define ACU__CLOCK_ANSWER_DESCRIPTOR acu__clock_answer__descriptor
#define ACU__SUPERVISOR_REQUEST_DESCRIPTOR acu__supervisor_request__descriptor
#define ACU__SERVICE_REQUEST_DESCRIPTOR acu__service_request__descriptor
#define ACU__SERVICE_ANSWER_DESCRIPTOR acu__service_answer__descriptor
#define ACU__SUPERVISOR_MESSAGE_DESCRIPTOR acu__supervisor_message__descriptor
