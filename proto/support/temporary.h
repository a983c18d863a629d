/* Temporary files and folders. A failure leaves its cause in errno. */
#pragma once

#include <stddef.h>

/*
 * A nameless file in the first of $TMPDIR, /var/tmp and /tmp that is on a disk, or failing that in
 * memory. Returns a descriptor or -1. `place`, unless NULL, is set to where it is, for messages.
 */
int temporary_file(const char **place);

/* A private folder whose path has at most `max_bytes`. Returns that for g_free(), or NULL. */
char *temporary_folder_in(const char *parent, const char *prefix, size_t max_bytes);

/*
 * The same in the first of `preferred`, which may be NULL, $TMPDIR, /tmp and /dev/shm to take it.
 */
char *temporary_folder(const char *preferred, const char *prefix, size_t max_bytes);
