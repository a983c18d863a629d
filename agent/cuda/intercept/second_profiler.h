/*
 * Notices another profiler in the process. CUPTI turns it away because we came first, and tells us
 * nothing, so libraries that link to CUPTI get the same refusal from us. Call these without the
 * gate.
 */
#pragma once

/* Looks at the libraries that have been loaded since the last call. */
void rival_watch(void);

/* We have left, so the next profiler is welcome. */
void rival_stop_watching(void);
