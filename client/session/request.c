#include "client/session/request.h"

#include "proto/message.h"
#include "proto/protocol.h"

Acu__SessionRequest *request_make(Acu__Settings *settings, const struct selection *selection,
				  const struct section_library *library)
{
	g_autoptr(GPtrArray) required = g_ptr_array_new();
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;

	request.protocol = PROTOCOL_VERSION;
	request.settings = settings;
	if (!selection)
		return message_copy(&request.base);

	const struct metric_list *metrics = &selection->all;
	for (guint i = 0; i < metrics->names->len; i++)
		if (!g_ptr_array_find_with_equal_func(metrics->optional, metrics->names->pdata[i],
						      g_str_equal, NULL))
			g_ptr_array_add(required, metrics->names->pdata[i]);
	request.n_metrics = required->len;
	request.metrics = (char **)required->pdata;
	request.n_optional_metrics = metrics->optional->len;
	request.optional_metrics = (char **)metrics->optional->pdata;
	request.n_definitions = library->definitions.list->len;
	request.definitions = (Acu__MetricDefinition **)library->definitions.list->pdata;
	return message_copy(&request.base);
}

void request_name_command(Acu__SessionRequest *request, char **command)
{
	g_autofree char *line = g_strjoinv(" ", command);

	request->command = strndup(line, STATUS_COMMAND_MAX_BYTES);
}
