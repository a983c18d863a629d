/* What acu asks its session worker to measure. */
#pragma once

#include "client/sections/selection.h"
#include "session.pb-c.h"

/* For message_free(). A trace has neither selection nor library. */
Acu__SessionRequest *request_make(const Acu__Settings *settings, const struct selection *selection,
				  const struct section_library *library);

/* What --status shows this user of the session. */
void request_name_command(Acu__SessionRequest *request, char **command);
