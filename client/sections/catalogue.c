#include "client/sections/catalogue.h"

#include "client/connection/connection.h"
#include "proto/message.h"
#include "proto/protocol.h"

Acu__Catalogue *catalogue_ask(Acu__CatalogueQuery *query, const struct section_library *library,
			      const char *chip, GError **error)
{
	struct event_base *loop = event_base_new();
	struct connection connection = { 0 };
	const Acu__SessionMessage *answer = NULL;

	query->protocol = PROTOCOL_VERSION;
	query->chip = (char *)chip;
	query->n_definitions = library->definitions.list->len;
	query->definitions = (Acu__MetricDefinition **)library->definitions.list->pdata;
	if (connection_open(&connection, loop, error))
		answer = connection_ask(
			&connection,
			&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, QUERY, query, query),
			ACU__SESSION_MESSAGE__KIND_CATALOGUE, error);

	Acu__Catalogue *catalogue = answer ? message_copy(&answer->catalogue->base) : NULL;
	connection_close(&connection);
	event_base_free(loop);
	return catalogue;
}
