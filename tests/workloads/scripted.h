#pragma once

/* Hides a pointer from anyone who looks for it among a launch's arguments. */
#define POINTER_MASK 0x5a5a5a5a5a5a5a5aULL

/* How many numbers of each array the kernel `stray` changes. */
#define STRAY_COUNT 256
