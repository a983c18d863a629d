/*
 * push:NAME:DOMAIN:FORM  pop:DOMAIN  start:NAME:DOMAIN:FORM  end:N
 * FORM is wide or registered, and N counts the starts from 0. In a name, ~ stands for a space.
 */
#include <locale.h>
#include <nvtx3/nvToolsExt.h>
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
	}
	return event;
}

static void run_push(char **arguments)
{
	nvtxEventAttributes_t event = event_for(arguments);

	if (*arguments[1] || event.messageType == NVTX_MESSAGE_TYPE_REGISTERED)
		nvtxDomainRangePushEx(domain_named(arguments[1]), &event);
	else if (event.messageType == NVTX_MESSAGE_TYPE_UNICODE)
		nvtxRangePushW(event.message.unicode);
	else
		nvtxRangePushA(arguments[0]);
}

static void run_pop(char **arguments)
{
	if (*arguments[0])
		nvtxDomainRangePop(domain_named(arguments[0]));
	else
		nvtxRangePop();
}

static void run_start(char **arguments)
{
	nvtxEventAttributes_t event = event_for(arguments);
	nvtxRangeId_t *id = &starts[start_count++ % STARTS_MAX];

	if (*arguments[1])
		*id = nvtxDomainRangeStartEx(domain_named(arguments[1]), &event);
	else
		*id = *arguments[2] ? nvtxRangeStartEx(&event) : nvtxRangeStartA(arguments[0]);
}

static void run_end(char **arguments)
{
	nvtxRangeEnd(starts[script_number(arguments[0], 0) % STARTS_MAX]);
}

const struct command range_commands[] = {
	{ "push", run_push }, { "pop", run_pop }, { "start", run_start }, { "end", run_end }, { 0 },
};
