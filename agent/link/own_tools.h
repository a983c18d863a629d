/* acud names its own CUPTI. In a container that file may not exist, and the image has another. */
#pragma once

#include "agent.pb-c.h"

/* Changes the welcome's tools library if that is so. It must have been unpacked. */
void own_tools_prefer(Acu__Welcome *welcome);
