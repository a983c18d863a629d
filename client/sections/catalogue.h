/* Asks acud about a chip's metrics. */
#pragma once

#include "client/sections/library.h"
#include "session.pb-c.h"

/* Completes the query. `chip` may be NULL for this machine's. For message_free(), or NULL. */
Acu__Catalogue *catalogue_ask(Acu__CatalogueQuery *query, const struct section_library *library,
			      const char *chip, GError **error);
