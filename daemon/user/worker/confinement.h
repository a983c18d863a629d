/* What a worker gives up before it reads a byte from anyone. */
#pragma once

#include <stdbool.h>

/* If this fails it has said why, and the process may still be root. */
bool confinement_enter(bool becomes_caller);
