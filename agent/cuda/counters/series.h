/* acud samples the whole device around one launch. The counters must be paused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if the launch has that pass already, or cannot get it. acud then knows why. */
bool series_begin_launch(unsigned pass, uint32_t place, uint64_t duration_ns);

/* Once the launch has finished. False if the samples were of no use. */
bool series_end_launch(void);
