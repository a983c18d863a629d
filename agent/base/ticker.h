/* A background thread for work that must not wait for the target's next call. */
#pragma once

#include <stdbool.h>

#include "proto/support/clock.h"

#define TICK_NS (50 * NS_PER_MS)

/* Calls `tick` twenty times a second until it returns false. The thread takes no signals. */
void ticker_start(bool (*tick)(void));
