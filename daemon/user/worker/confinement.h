/* What a worker gives up before it reads a byte from its client. */
#pragma once

#include "daemon/user/session/session.h"

/*
 * With `becomes_caller` it joins its client's job and takes on that user's identity. If this fails
 * it has said why, and the process may still be root.
 */
bool confinement_enter(bool becomes_caller);

/*
 * Tells the supervisor which of the machine's devices the job may not open: all, if the worker is
 * not in that job. Numbers them as the machine does, where the driver would leave some out.
 */
int confinement_on_devices(struct session *session, const Acu__MachineDevices *machine);

/* A sentence for the user, whose lease was denied. */
const char *confinement_explain_denial(void);

/*
 * Whether the worker may load libraries from folders that its client names. For a client in a
 * container they would be other folders, and a way to run code outside it.
 */
bool confinement_admits_paths(const struct session *session);
