/* Reads a fuzzer's bytes as choices, so that they make well-formed messages of any type. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

#include "tests/fuzz/target.h"

struct choices {
	const uint8_t *data;
	size_t size;
};

/* 0 once they have run out. */
uint8_t choose(struct choices *choices);

/* A packed message with one field, for g_byte_array_unref(). */
GByteArray *compose(struct choices *choices, const ProtobufCMessageDescriptor *type);
