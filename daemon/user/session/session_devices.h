/* The devices of a session, as its processes report them. */
#pragma once

#include "daemon/user/session/session.h"

/* True if the supervisor has to be asked before this device can be added. */
bool session_needs_inspection(struct session *session, const Acu__DeviceReport *report);

/* Adds and records it if it is new. NULL for an unknown runtime or one device too many. */
const struct device *session_add_device(struct session *session, const Acu__DeviceReport *report,
					const Acu__SamplingAnswer *inspection);
