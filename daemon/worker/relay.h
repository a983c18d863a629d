/* Passes an agent's steps on the device route to the monitor, and the samples back. */
#pragma once

#include "daemon/worker/session.h"
#include "monitor.pb-c.h"

int relay_on_answer(struct session *session, const Acu__SamplingAnswer *answer);
