/* Notices another profiler in the process, which CUPTI turns away because we came first. */
#pragma once

/* Looks at what this thread's calls of any CUPTI have come to. Call it without the gate. */
void rival_check(void);
