/*
 * The entry points that NVTX calls, and the functions that it calls from then on. The few parts of
 * its binary interface that we need are declared here, so that the build needs no NVTX headers.
 */
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "agent/base/lock.h"
#include "agent/ranges/payloads.h"
#include "agent/ranges/ranges.h"
#include "proto/support/macros.h"

#define EXPORT_TABLE_CALLBACKS 1
#define MODULE_CORE 1
#define MODULE_DOMAINS 5
#define EXTENSION_PAYLOADS 2
#define PAYLOAD_IS_EXTENDED 0xDFBD0009
#define UTF8_MAX_BYTES 4

enum {
	MESSAGE_ASCII = 1,
	MESSAGE_WIDE,
	MESSAGE_REGISTERED
};

typedef void (*any_function)(void);

struct callbacks_table {
	size_t size;
	int (*get_function_table)(int module, any_function ***table, unsigned *count);
};

struct event_attributes {
	uint16_t version;
	uint16_t size;
	uint32_t category_and_colour[3];
	uint32_t payload_type;
	uint32_t payload_count;
	uint64_t payload;
	int32_t message_type;
	const void *message;
};

_Static_assert(offsetof(struct event_attributes, message) == 40, "as in nvToolsExt.h");

struct extension_segment {
	size_t id;
	size_t slot_count;
	intptr_t *slots;
};

struct extension {
	uint16_t version;
	uint16_t size;
	uint16_t id;
	uint16_t compatibility;
	size_t segment_count;
	struct extension_segment *segments;
};

struct name {
	char text[RANGE_NAME_MAX_BYTES + UTF8_MAX_BYTES + 1];
};

int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));
int InitializeInjectionNvtxExtension(const struct extension *extension);

/* Not wcstombs(), whose result would depend on the program's locale. */
static const char *narrow(const wchar_t *wide, struct name *name)
{
	static const unsigned char first_marks[] = { 0, 0xC0, 0xE0, 0xF0 };
	char *out = name->text;

	for (; wide && *wide && out < name->text + RANGE_NAME_MAX_BYTES; wide++) {
		uint32_t point = (uint32_t)*wide <= 0x10FFFF ? *wide : 0xFFFD;
		int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

		*out++ = (char)(first_marks[following] | point >> 6 * following);
		while (following--)
			*out++ = (char)(0x80 | (point >> 6 * following & 0x3F));
	}
	*out = '\0';
	return name->text;
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static const char *message_of(const char *domain, const struct event_attributes *event,
			      struct name *name)
{
	if (!event || event->size < sizeof(*event))
		return "";
	if (!event->message_type && event->payload_type == PAYLOAD_IS_EXTENDED)
		return payloads_message(domain, (const void *)(uintptr_t)event->payload,
					event->payload_count, name->text);
	if (event->message_type == MESSAGE_WIDE)
		return narrow(event->message, name);
	return event->message_type == MESSAGE_ASCII || event->message_type == MESSAGE_REGISTERED
		       ? or_empty(event->message)
		       : "";
}

/* The handle of a domain or a registered string is simply its text, kept for good. */
static const char *intern(const char *text)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static void *texts;
	char *copy = strndup(or_empty(text), RANGE_NAME_MAX_BYTES);

	lock_take(&lock, LOCK_NVTX_STRINGS);
	char **entry = copy ? tsearch(copy, &texts, (comparison_fn_t)strcmp) : NULL;
	const char *kept = entry ? *entry : NULL;
	lock_release(&lock, LOCK_NVTX_STRINGS);
	if (kept != copy)
		free(copy);
	return kept;
}

static const char *intern_wide(const wchar_t *text)
{
	struct name name;

	return intern(narrow(text, &name));
}

static const char *register_string(const char *domain, const char *text)
{
	(void)domain;
	return intern(text);
}

static const char *register_wide_string(const char *domain, const wchar_t *text)
{
	(void)domain;
	return intern_wide(text);
}

static uint64_t start_in_domain(const char *domain, const struct event_attributes *event)
{
	struct name name;

	return ranges_start(or_empty(domain), message_of(domain, event, &name));
}

static uint64_t start_event(const struct event_attributes *event)
{
	return start_in_domain(NULL, event);
}

static uint64_t start_text(const char *text)
{
	return ranges_start("", or_empty(text));
}

static uint64_t start_wide(const wchar_t *text)
{
	struct name name;

	return start_text(narrow(text, &name));
}

static void end_in_domain(const char *domain, uint64_t id)
{
	(void)domain;
	ranges_end(id);
}

static int push_in_domain(const char *domain, const struct event_attributes *event)
{
	struct name name;

	return ranges_push(or_empty(domain), message_of(domain, event, &name));
}

static int push_event(const struct event_attributes *event)
{
	return push_in_domain(NULL, event);
}

static int push_text(const char *text)
{
	return ranges_push("", or_empty(text));
}

static int push_wide(const wchar_t *text)
{
	struct name name;

	return push_text(narrow(text, &name));
}

static int pop_in_domain(const char *domain)
{
	return ranges_pop(or_empty(domain));
}

static int pop(void)
{
	return pop_in_domain(NULL);
}

static int push_payloads(const char *domain, const struct payload *payloads, size_t count)
{
	struct name name;

	return ranges_push(or_empty(domain), payloads_message(domain, payloads, count, name.text));
}

static uint64_t start_payloads(const char *domain, const struct payload *payloads, size_t count)
{
	struct name name;

	return ranges_start(or_empty(domain), payloads_message(domain, payloads, count, name.text));
}

#define HOOK(module, slot, function)                   \
	{                                              \
		module, slot, (any_function)(function) \
	}

static const struct {
	int module;
	unsigned slot;
	any_function function;
} hooks[] = {
	HOOK(MODULE_CORE, 4, start_event),         HOOK(MODULE_CORE, 5, start_text),
	HOOK(MODULE_CORE, 6, start_wide),          HOOK(MODULE_CORE, 7, ranges_end),
	HOOK(MODULE_CORE, 8, push_event),          HOOK(MODULE_CORE, 9, push_text),
	HOOK(MODULE_CORE, 10, push_wide),          HOOK(MODULE_CORE, 11, pop),
	HOOK(MODULE_DOMAINS, 2, start_in_domain),  HOOK(MODULE_DOMAINS, 3, end_in_domain),
	HOOK(MODULE_DOMAINS, 4, push_in_domain),   HOOK(MODULE_DOMAINS, 5, pop_in_domain),
	HOOK(MODULE_DOMAINS, 10, register_string), HOOK(MODULE_DOMAINS, 11, register_wide_string),
	HOOK(MODULE_DOMAINS, 12, intern),          HOOK(MODULE_DOMAINS, 13, intern_wide),
};

/* Each library of the program that was built with NVTX calls this for itself. */
int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
	const struct callbacks_table *callbacks = get_export_table(EXPORT_TABLE_CALLBACKS);

	if (!callbacks || callbacks->size < sizeof(*callbacks))
		return 0;
	for (size_t i = 0; i < COUNT_OF(hooks); i++) {
		any_function **table;
		unsigned count;

		if (callbacks->get_function_table(hooks[i].module, &table, &count) &&
		    hooks[i].slot <= count && table[hooks[i].slot])
			*table[hooks[i].slot] = hooks[i].function;
	}
	return 1;
}

/* The same for each of NVTX's extensions. Only that for payloads has ranges. */
int InitializeInjectionNvtxExtension(const struct extension *extension)
{
	/* By slot. Those that close a range ignore their further arguments, the payloads. */
	static const any_function payload_hooks[] = {
		[0] = (any_function)payloads_register_schema,
		[3] = (any_function)push_payloads,
		[4] = (any_function)pop_in_domain,
		[5] = (any_function)start_payloads,
		[6] = (any_function)end_in_domain,
	};

	if (extension->id != EXTENSION_PAYLOADS || !extension->segment_count)
		return 1;
	for (size_t i = 0; i < COUNT_OF(payload_hooks) && i < extension->segments->slot_count; i++)
		if (payload_hooks[i])
			extension->segments->slots[i] = (intptr_t)payload_hooks[i];
	return 1;
}
