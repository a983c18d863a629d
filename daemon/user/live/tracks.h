/* Puts the rates of a burst into the report sample by sample, for the timeline. */
#pragma once

#include "daemon/user/live/attribution.h"
#include "daemon/user/session/session.h"

void tracks_record(struct session *session, const struct device *device, const struct burst *burst);
