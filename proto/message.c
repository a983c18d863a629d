#include "proto/message.h"

#include <stdlib.h>
#include <string.h>

/* A megabyte of empty sub-messages would otherwise unpack to 71. */
#define UNPACK_GROWTH_FACTOR 16
#define UNPACK_BASE_BYTES (1UL << 20)

static void *allocate_from_budget(void *budget, size_t size)
{
	size_t *left = budget;

	if (size > *left)
		return NULL;
	*left -= size;
	return malloc(size);
}

static void release(void *budget, void *memory)
{
	(void)budget;
	free(memory);
}

/*
 * protobuf-c lets a field numbered 0 through if its tag is padded, and then cannot read back what
 * it has packed, so no copy could be made.
 */
/* NOLINTNEXTLINE(misc-no-recursion): no schema contains itself */
static bool has_field_zero(const ProtobufCMessage *message)
{
	for (unsigned i = 0; i < message->n_unknown_fields; i++)
		if (!message->unknown_fields[i].tag)
			return true;
	for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		const void *quantifier = (const char *)message + field->quantifier_offset;
		ProtobufCMessage *const *parts =
			(const void *)((const char *)message + field->offset);
		size_t count = 1;

		if (field->type != PROTOBUF_C_TYPE_MESSAGE ||
		    ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
		     *(const uint32_t *)quantifier != field->id))
			continue;
		if (field->label == PROTOBUF_C_LABEL_REPEATED) {
			count = *(const size_t *)quantifier;
			parts = *(ProtobufCMessage *const *const *)parts;
		}
		for (size_t j = 0; j < count; j++)
			if (parts[j] && has_field_zero(parts[j]))
				return true;
	}
	return false;
}

void *message_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size)
{
	size_t budget = UNPACK_BASE_BYTES + size * UNPACK_GROWTH_FACTOR;
	ProtobufCAllocator allocator = { allocate_from_budget, release, &budget };
	ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);

	if (!message || !has_field_zero(message))
		return message;
	message_free(message);
	return NULL;
}

uint8_t *message_pack(const ProtobufCMessage *message, size_t headroom, size_t *size)
{
	*size = protobuf_c_message_get_packed_size(message);

	uint8_t *bytes = malloc(headroom + *size + 1);
	if (bytes)
		protobuf_c_message_pack(message, bytes + headroom);
	return bytes;
}

void *message_copy(const ProtobufCMessage *message)
{
	size_t size;
	uint8_t *bytes = message_pack(message, 0, &size);
	void *copy =
		bytes ? protobuf_c_message_unpack(message->descriptor, NULL, size, bytes) : NULL;

	free(bytes);
	return copy;
}

bool message_equal(const ProtobufCMessage *a, const ProtobufCMessage *b)
{
	size_t a_size, b_size;
	uint8_t *a_bytes = message_pack(a, 0, &a_size);
	uint8_t *b_bytes = message_pack(b, 0, &b_size);
	bool are_equal =
		a_bytes && b_bytes && a_size == b_size && !memcmp(a_bytes, b_bytes, a_size);

	free(a_bytes);
	free(b_bytes);
	return are_equal;
}

void message_free(void *message)
{
	if (message)
		protobuf_c_message_free_unpacked(message, NULL);
}
