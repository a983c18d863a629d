#include "agent/ranges/payloads.h"

#include <pthread.h>
#include <string.h>

#include "agent/base/lock.h"
#include "agent/base/vector.h"

/* The numbers and layouts of nvToolsExtPayload.h. */
#define FIELD_ENTRIES (1 << 4)
#define FIELD_ALIGNMENT (1 << 7)
#define FIELD_SCHEMA_ID (1 << 8)
#define FIRST_DYNAMIC_ID (UINT64_C(1) << 32)
#define FLAG_POINTER (1 << 1)
#define FLAG_OFFSETS (3 << 2)
#define FLAG_ARRAY (7 << 4)
#define FLAG_ROLE (3 << 10)
#define ARRAY_OF_FIXED_SIZE (1 << 4)
#define ARRAY_ZERO_TERMINATED (2 << 4)
#define ROLE_MESSAGE (1 << 10)
#define TYPE_STRING 75
#define TYPE_UTF8_STRING 76
#define TYPE_REGISTERED_STRING 80

struct schema_entry {
	uint64_t flags;
	uint64_t type;
	const char *name;
	const char *description;
	uint64_t length;
	uint64_t offset;
	const void *semantics;
	const void *reserved;
};

struct schema_attributes {
	uint64_t fields;
	const char *name;
	uint64_t type;
	uint64_t flags;
	const struct schema_entry *entries;
	size_t entry_count;
	size_t static_size;
	size_t alignment;
	uint64_t id;
};

/* Where the payloads of a schema have their message. */
struct message_place {
	const char *domain;
	uint64_t schema;
	size_t offset;
	bool is_pointer;
	/* The most bytes that the text has. */
	size_t length;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct message_place) places;

static bool is_string(const struct schema_entry *entry)
{
	return entry->type == TYPE_STRING || entry->type == TYPE_UTF8_STRING;
}

/* A string without a length or an array flag is a pointer too, as C declares it. */
static bool is_pointer(const struct schema_entry *entry)
{
	return entry->flags & FLAG_POINTER || entry->type == TYPE_REGISTERED_STRING ||
	       (is_string(entry) && !entry->length && !(entry->flags & FLAG_ARRAY));
}

/* 0 for a type that is not known here. */
static size_t size_of_type(uint64_t type)
{
	/* By number. Those up to 27 are C's types, whose sizes are given for 64-bit Linux. */
	static const uint8_t sizes[] = { 0, 1, 1,  2,        2,        4,        4,  8,
					 8, 8, 8,  1,        1,        2,        2,  4,
					 4, 8, 8,  4,        8,        16,       8,  8,
					 4, 1, 2,  4,        [32] = 1, 16,       16, [42] = 2,
					 4, 8, 16, [50] = 2, [52] = 4, [68] = 4, 4,  8,
					 4, 8, 4,  8,        1,        1,        2,  4 };

	return type < sizeof(sizes) ? sizes[type] : 0;
}

/* Entries without an offset follow C's rules. False behind one whose size the schema lacks. */
static bool find_offset(const struct schema_attributes *schema, size_t place, size_t *offset)
{
	size_t packing = schema->fields & FIELD_ALIGNMENT ? schema->alignment : 0, end = 0;
	bool is_known = true;

	for (size_t i = 0; i <= place; i++) {
		const struct schema_entry *entry = &schema->entries[i];
		size_t unit = is_pointer(entry) ? sizeof(void *) : size_of_type(entry->type);
		size_t alignment = packing && packing < unit ? packing : unit ? unit : 1;
		uint64_t array = is_pointer(entry) ? 0 : entry->flags & FLAG_ARRAY;
		bool has_length = !is_pointer(entry) && (array || is_string(entry));

		is_known |= entry->offset != 0;
		*offset = entry->offset ? entry->offset
					: (end + alignment - 1) / alignment * alignment;
		end = *offset + unit * (has_length ? entry->length : 1);
		if (i < place &&
		    (!unit || array > ARRAY_OF_FIXED_SIZE || entry->flags & FLAG_OFFSETS))
			is_known = false;
	}
	return is_known;
}

static bool find_message(const struct schema_attributes *schema, struct message_place *place)
{
	for (size_t i = 0;
	     schema->fields & FIELD_ENTRIES && schema->entries && i < schema->entry_count; i++) {
		const struct schema_entry *entry = &schema->entries[i];

		if ((entry->flags & FLAG_ROLE) != ROLE_MESSAGE || entry->flags & FLAG_OFFSETS ||
		    (entry->flags & FLAG_ARRAY) > ARRAY_ZERO_TERMINATED ||
		    !(is_string(entry) || entry->type == TYPE_REGISTERED_STRING))
			continue;
		place->is_pointer = is_pointer(entry);
		place->length = entry->length && entry->length < RANGE_NAME_MAX_BYTES
					? entry->length
					: RANGE_NAME_MAX_BYTES;
		return find_offset(schema, i, &place->offset);
	}
	return false;
}

uint64_t payloads_register_schema(const char *domain, const struct schema_attributes *attributes)
{
	static _Atomic uint64_t next_id = FIRST_DYNAMIC_ID;
	struct message_place place = { .domain = domain };

	if (!attributes)
		return 0;
	place.schema =
		attributes->fields & FIELD_SCHEMA_ID && attributes->id ? attributes->id : next_id++;
	if (find_message(attributes, &place)) {
		lock_take(&lock, LOCK_NVTX_SCHEMAS);
		(void)vector_push(&places, place);
		lock_release(&lock, LOCK_NVTX_SCHEMAS);
	}
	return place.schema;
}

static bool find_place(const char *domain, uint64_t schema, struct message_place *found)
{
	bool is_found = false;

	lock_take(&lock, LOCK_NVTX_SCHEMAS);
	for (size_t i = places.count; !is_found && i--;) {
		*found = places.items[i];
		is_found = found->domain == domain && found->schema == schema;
	}
	lock_release(&lock, LOCK_NVTX_SCHEMAS);
	return is_found;
}

static bool read_message(const struct payload *payload, struct message_place place, char *name)
{
	if (!payload->bytes || place.offset >= payload->size)
		return false;

	const char *text = (const char *)payload->bytes + place.offset;
	size_t room = payload->size - place.offset;
	if (place.is_pointer) {
		if (room < sizeof(text))
			return false;
		memcpy(&text, (const void *)text, sizeof(const char *));
	} else if (room < place.length) {
		place.length = room;
	}
	if (text)
		*(char *)mempcpy(name, text, strnlen(text, place.length)) = '\0';
	return text != NULL;
}

const char *payloads_message(const char *domain, const struct payload *payloads, size_t count,
			     char name[RANGE_NAME_MAX_BYTES + 1])
{
	struct message_place place;

	for (size_t i = 0; payloads && i < count; i++)
		if (find_place(domain, payloads[i].schema, &place) &&
		    read_message(&payloads[i], place, name))
			return name;
	return "";
}
