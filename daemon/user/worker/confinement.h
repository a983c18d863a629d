/* What a worker gives up before it reads a byte from its client. */
#pragma once

#include "daemon/user/session/session.h"

/*
 * With `becomes_caller` it joins its client's job and takes on that user's identity. If this fails
 * it has said why, and the process may still be root.
 */
bool confinement_enter(bool becomes_caller);

/*
 * Tells the supervisor which of the machine's devices the job may not open, and numbers them as
 * the machine does. The driver would leave them out of its list here.
 */
int confinement_on_devices(struct session *session, const Acu__MachineDevices *machine);

/*
 * Whether the worker may load libraries from folders that its client names. For a client in a
 * container they would be other folders, and a way to run code outside it.
 */
bool confinement_admits_paths(const struct session *session);
