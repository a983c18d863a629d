/* CUPTI's activity records, turned into events on the thread that CUPTI delivers them on. */
#pragma once

#include "agent/cuda/driver/api.h"

CUptiResult activity_open(void);

/* Of the kinds that the session has. Work that is under way is still delivered. */
CUptiResult activity_switch(bool is_on);

/* How many kernels have had a record, finished or not. */
uint64_t activity_kernel_count(void);

/* The driver calls of the calling thread are ours from now on. */
void activity_claim_thread(void);
