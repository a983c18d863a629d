/* Two processes turn the device's clock into the host's, and may come to differ. */
#pragma once

#include "daemon/user/live/attribution.h"

/*
 * Returns what to add to the burst's times so that its activity matches the work. `shares` are in
 * order of their starts.
 */
int64_t alignment_find_shift(const struct burst *burst, const struct share *shares, size_t count,
			     int64_t last_shift_ns);
