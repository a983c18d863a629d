#include "agent/cuda/activity/call_names.h"

#include <string.h>

static struct call_name names[2][CALLBACK_ID_LIMIT];

/* What follows a name is a version, or the kind of default stream. nvcc's own begin with "__". */
static struct call_name shorten(const char *text)
{
	size_t lead = strspn(text, "_");

	return (struct call_name){ strndup(text, lead + strcspn(text + lead, "_")),
				   strstr(text, "Synchronize") != NULL };
}

const struct call_name *call_names_find(bool is_driver, CUpti_CallbackId id)
{
	static const struct call_name unknown = { "an unknown call", false };
	struct call_name *name = id < CALLBACK_ID_LIMIT ? &names[is_driver][id] : NULL;
	const char *text = NULL;

	if (name && !name->text &&
	    !api.cuptiGetCallbackName(is_driver ? CUPTI_CB_DOMAIN_DRIVER_API
						: CUPTI_CB_DOMAIN_RUNTIME_API,
				      id, &text) &&
	    text)
		*name = shorten(text);
	return name && name->text ? name : &unknown;
}
