/* OpenCL's part in a session, which it joins only once the program uses a device. */
#pragma once

#include <stdbool.h>

void opencl_session_install(void);

/* These two may join. They return the number of a session of that kind, or 0. */
unsigned opencl_session_for_trace(void);
unsigned opencl_session_for_profile(void);

/* If true, that session cannot end until this thread leaves it. */
bool opencl_session_enter(unsigned number);
void opencl_session_leave(void);
