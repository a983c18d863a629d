/* Answers questions about a chip's metrics, with no target and no device. */
#pragma once

#include <glib.h>

#include "session.pb-c.h"

/* For message_free(), or NULL. */
Acu__Catalogue *catalogue_answer(const Acu__CatalogueQuery *query, GError **error);
