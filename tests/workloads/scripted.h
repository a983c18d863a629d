#pragma once

/* Hides a pointer from anyone who looks for it among a launch's arguments. */
#define POINTER_MASK 0x5a5a5a5a5a5a5a5aULL
