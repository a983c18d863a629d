/* Keeps a privileged process from loading a library that someone else can replace. */
#pragma once

/* From now on, library_open() fails for such a file. Has no effect unless the process is root's. */
void trust_only_safe_libraries(void);

/* The file or folder for which a library was last turned down, or NULL. */
const char *trust_last_offender(void);
