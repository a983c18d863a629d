/* Has samplers check a profile against this machine's devices. It touches no counter. */
#pragma once

#include "daemon/root/config/counter_profile.h"

/* False for a fault of the profile. A device that cannot be asked only gets a warning. */
bool profile_check(const struct counter_profile *profile, GError **error);
