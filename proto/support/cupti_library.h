/* Opens CUPTI for work with counters. */
#pragma once

/* CUPTI asks the loader for this by its bare name, once it needs counters. */
#define NVPERF_LIBRARY "libnvperf_host.so"

/*
 * As library_open(), after the NVPERF_LIBRARY in the same folder, if there is one. A toolkit then
 * works although it is not on the loader's search path.
 */
void *cupti_library_open(const char *path);
