/* Leaves the binaries that source counters refer to in a folder, for acu to decode. */
#pragma once

/* Those that have a kernel of this name, each once. What fails only costs lines and assembly. */
void binaries_save_for(const char *symbol);
