/* Turns options into what the worker and the agents act on. */
#pragma once

#include "client/cli/options.h"
#include "client/sections/selection.h"
#include "report.pb-c.h"
#include "session.pb-c.h"

/* For message_free(). NULL if an option's value is malformed or does not fit the mode. */
Acu__Settings *settings_from_options(const struct options *options, GError **error);

/* For message_free(). A trace has neither selection nor library. */
Acu__SessionRequest *settings_make_request(const Acu__Settings *settings,
					   const struct selection *selection,
					   const struct section_library *library);
