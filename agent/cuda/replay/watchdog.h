/* Notices when measured work does not finish, as it may be waiting for the call that we hold up. */
#pragma once

#include "agent/session/launch.h"

/* These need the gate. `expected_ns` is how long the work is known to take, or zero. */
void watchdog_arm(uint32_t function, Acu__Unit unit, int64_t expected_ns);
void watchdog_arm_for_node(uint32_t function, int64_t expected_ns);
/* Never ends the program, which may do what it likes between the calls of a range. */
void watchdog_arm_for_idle_range(uint32_t function);
/* Waits this many times as long, until the next call. */
void watchdog_expect_slowdown(unsigned factor);

void watchdog_disarm(void);

/* Nothing more will be measured. */
void watchdog_retire(void);
