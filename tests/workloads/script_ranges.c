/*
 * push:NAME:DOMAIN:FORM  pop:DOMAIN:FORM  start:NAME:DOMAIN:FORM  end:N:FORM
 * FORM is wide, registered, or a payload that holds the name: embedded, pointer, or attached to
 * attributes. N counts the starts from 0. In a name, ~ stands for a space.
 */
#include <locale.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/workloads/script.h"

#define NAME_MAX_CHARACTERS 256
#define STARTS_MAX 16

static nvtxRangeId_t starts[STARTS_MAX];
static size_t start_count;

static char *with_spaces(char *name)
{
	for (char *tilde; (tilde = strchr(name, '~'));)
		*tilde = ' ';
	return name;
}

static nvtxDomainHandle_t domain_named(char *name)
{
	return *name ? nvtxDomainCreateA(with_spaces(name)) : NULL;
}

static bool is_payload(const char *form)
{
	return !strcmp(form, "embedded") || !strcmp(form, "pointer");
}

/* The schema gives no offsets, so the name lies where C's rules put it. */
static const nvtxPayloadData_t *payload_for(char **arguments)
{
	static struct {
		char rank;
		short sizes[3];
		const char *pointer;
		char embedded[NAME_MAX_CHARACTERS];
	} content;
	static nvtxPayloadData_t payload = { .size = sizeof(content), .payload = &content };
	nvtxPayloadSchemaEntry_t entries[] = {
		{ .type = NVTX_PAYLOAD_ENTRY_TYPE_CHAR },
		{ NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE, NVTX_PAYLOAD_ENTRY_TYPE_SHORT,
		  .arrayOrUnionDetail = 3 },
		{ .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING },
		{ .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING,
		  .arrayOrUnionDetail = NAME_MAX_CHARACTERS },
	};
	const nvtxPayloadSchemaAttr_t schema = {
		.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
			     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
			     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
		.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
		.entries = entries,
		.numEntries = sizeof(entries) / sizeof(*entries),
	};
	bool is_embedded = !strcmp(arguments[2], "embedded");

	entries[is_embedded ? 3 : 2].flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE;
	content.pointer = is_embedded ? "wrong" : arguments[0];
	snprintf(content.embedded, sizeof(content.embedded), "%s",
		 is_embedded ? arguments[0] : "wrong");
	payload.schemaId = nvtxPayloadSchemaRegister(domain_named(arguments[1]), &schema);
	return &payload;
}

static nvtxEventAttributes_t event_for(char **arguments)
{
	static wchar_t wide[NAME_MAX_CHARACTERS];
	nvtxEventAttributes_t event = { .version = NVTX_VERSION,
					.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
					.messageType = NVTX_MESSAGE_TYPE_ASCII,
					.message.ascii = with_spaces(arguments[0]) };

	if (!strcmp(arguments[2], "wide")) {
		setlocale(LC_CTYPE, "C.UTF-8");
		mbstowcs(wide, arguments[0], NAME_MAX_CHARACTERS - 1);
		setlocale(LC_CTYPE, "C");
		event.messageType = NVTX_MESSAGE_TYPE_UNICODE;
		event.message.unicode = wide;
	} else if (!strcmp(arguments[2], "registered")) {
		event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
		event.message.registered =
			nvtxDomainRegisterStringA(domain_named(arguments[1]), arguments[0]);
	} else if (!strcmp(arguments[2], "attached")) {
		event.messageType = NVTX_MESSAGE_UNKNOWN;
		event.payloadType = NVTX_PAYLOAD_TYPE_EXT;
		event.reserved0 = 1;
		event.payload.ullValue = (uintptr_t)payload_for(arguments);
	}
	return event;
}

static void run_push(char **arguments)
{
	nvtxEventAttributes_t event = event_for(arguments);

	if (is_payload(arguments[2]))
		nvtxRangePushPayload(domain_named(arguments[1]), payload_for(arguments), 1);
	else if (*arguments[1] || event.messageType == NVTX_MESSAGE_TYPE_REGISTERED ||
		 event.payloadType)
		nvtxDomainRangePushEx(domain_named(arguments[1]), &event);
	else if (event.messageType == NVTX_MESSAGE_TYPE_UNICODE)
		nvtxRangePushW(event.message.unicode);
	else
		nvtxRangePushA(arguments[0]);
}

static void run_pop(char **arguments)
{
	if (is_payload(arguments[1]))
		nvtxRangePopPayload(domain_named(arguments[0]), NULL, 0);
	else if (*arguments[0])
		nvtxDomainRangePop(domain_named(arguments[0]));
	else
		nvtxRangePop();
}

static void run_start(char **arguments)
{
	nvtxEventAttributes_t event = event_for(arguments);
	nvtxRangeId_t *id = &starts[start_count++ % STARTS_MAX];

	if (is_payload(arguments[2]))
		*id = nvtxRangeStartPayload(domain_named(arguments[1]), payload_for(arguments), 1);
	else if (*arguments[1])
		*id = nvtxDomainRangeStartEx(domain_named(arguments[1]), &event);
	else
		*id = *arguments[2] ? nvtxRangeStartEx(&event) : nvtxRangeStartA(arguments[0]);
}

static void run_end(char **arguments)
{
	nvtxRangeId_t id = starts[script_number(arguments[0], 0) % STARTS_MAX];

	if (is_payload(arguments[1]))
		nvtxRangeEndPayload(NULL, id, NULL, 0);
	else
		nvtxRangeEnd(id);
}

const struct command range_commands[] = {
	{ "push", run_push }, { "pop", run_pop }, { "start", run_start }, { "end", run_end }, { 0 },
};
