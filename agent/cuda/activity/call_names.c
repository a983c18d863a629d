#include "agent/cuda/activity/call_names.h"

#include <stdlib.h>
#include <string.h>

/* What follows a name is a version, or the kind of default stream. nvcc's own begin with "__". */
static struct call_name shorten(const char *text)
{
	size_t lead = strspn(text, "_");

	return (struct call_name){ strndup(text, lead + strcspn(text + lead, "_")),
				   strstr(text, "Synchronize") != NULL };
}

const struct call_name *call_names_find(struct call_names *names, bool is_driver,
					CUpti_CallbackId id)
{
	static const struct call_name unknown = { "an unknown call", false };
	struct call_name *name = id < CALLBACK_ID_LIMIT ? &names->known[is_driver][id] : NULL;
	const char *text = NULL;

	if (name && !name->text &&
	    !api.cuptiGetCallbackName(is_driver ? CUPTI_CB_DOMAIN_DRIVER_API
						: CUPTI_CB_DOMAIN_RUNTIME_API,
				      id, &text) &&
	    text)
		*name = shorten(text);
	return name && name->text ? name : &unknown;
}

void call_names_finish(struct call_names *names)
{
	for (size_t id = 0; id < CALLBACK_ID_LIMIT; id++) {
		free((char *)names->known[false][id].text);
		free((char *)names->known[true][id].text);
	}
}
