#include "tests/fuzz/composer.h"

#include "proto/protocol.h"

#define FIELDS_MAX 8
#define TEXT_MAX_BYTES 32

uint8_t choose(struct choices *choices)
{
	if (!choices->size)
		return 0;
	choices->size--;
	return *choices->data++;
}

static void append_chosen(GByteArray *out, struct choices *choices, size_t count)
{
	while (count--)
		g_byte_array_append(out, &(uint8_t){ choose(choices) }, 1);
}

static void append_varint(GByteArray *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_byte_array_append(out, &(uint8_t){ (uint8_t)number | 0x80 }, 1);
	g_byte_array_append(out, &(uint8_t){ (uint8_t)number }, 1);
}

/* Mostly small, since ids count from 0, and otherwise at the edge of a type. */
static uint64_t choose_number(struct choices *choices)
{
	uint8_t choice = choose(choices);
	uint64_t power = 1ULL << choice % 64;

	if (choice < 128)
		return choice < 96 ? choice % 2 : choice % 8;
	return choice < 192 ? power : power * 2 - 1;
}

static GByteArray *choose_text(struct choices *choices)
{
	static const char *const words[] = { "", "opencl", "cpu", "a", "ppu__time_duration.sum" };
	GByteArray *text = g_byte_array_new();
	uint8_t choice = choose(choices);
	const char *word = words[choice % G_N_ELEMENTS(words)];

	if (choice < 192)
		g_byte_array_append(text, (const uint8_t *)word, strlen(word));
	else
		append_chosen(text, choices, choice % TEXT_MAX_BYTES);
	return text;
}

static void append_key(GByteArray *out, const ProtobufCFieldDescriptor *field,
		       ProtobufCWireType type)
{
	append_varint(out, field->id << 3 | type);
}

static void append_nested(GByteArray *out, const ProtobufCFieldDescriptor *field, GByteArray *body)
{
	append_key(out, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
	append_varint(out, body->len);
	if (body->len)
		g_byte_array_append(out, body->data, body->len);
	g_byte_array_unref(body);
}

/* NOLINTNEXTLINE(misc-no-recursion): the schemas do not recurse */
static GByteArray *compose_fields(struct choices *choices, const ProtobufCMessageDescriptor *type,
				  unsigned count)
{
	const ProtobufCFieldDescriptor *protocol =
		protobuf_c_message_descriptor_get_field_by_name(type, "protocol");
	GByteArray *out = g_byte_array_new();

	if (protocol) {
		append_key(out, protocol, PROTOBUF_C_WIRE_TYPE_VARINT);
		append_varint(out, PROTOCOL_VERSION);
	}
	while (type->n_fields && count--) {
		const ProtobufCFieldDescriptor *field =
			&type->fields[choose(choices) % type->n_fields];

		if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
			append_nested(out, field,
				      compose_fields(choices, field->descriptor,
						     choose(choices) % FIELDS_MAX));
		} else if (field->type == PROTOBUF_C_TYPE_STRING ||
			   field->type == PROTOBUF_C_TYPE_BYTES) {
			append_nested(out, field, choose_text(choices));
		} else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
			append_key(out, field, PROTOBUF_C_WIRE_TYPE_64BIT);
			append_chosen(out, choices, sizeof(double));
		} else {
			append_key(out, field, PROTOBUF_C_WIRE_TYPE_VARINT);
			append_varint(out, choose_number(choices));
		}
	}
	return out;
}

GByteArray *compose(struct choices *choices, const ProtobufCMessageDescriptor *type)
{
	return compose_fields(choices, type, 1);
}
