/* CUPTI serves one profiler at a time, and does not tell the first that it has turned one away. */
#pragma once

/* Tells the user of loaded libraries that link CUPTI. Call it without the call lock. */
void second_profiler_warn(void);
