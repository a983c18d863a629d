/* A background thread for work that must not wait for the target's next call. */
#pragma once

#include <stdbool.h>

/* Calls `tick` twenty times a second until it returns false. The thread takes no signals. */
void ticker_start(bool (*tick)(void));
