/* This process's place in a parallel job, as its launcher put it into the environment. */
#pragma once

#include <stdbool.h>

#include "report.pb-c.h"

#define RANK_COMPLAINT_BYTES 256

/* False outside a job, and for malformed values. Only those leave `complaint` non-empty. */
bool rank_find(Acu__Rank *rank, char complaint[RANK_COMPLAINT_BYTES]);
