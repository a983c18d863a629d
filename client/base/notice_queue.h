/* Writes notices from a thread, so that a reader that is slow or stopped holds up nothing else. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct notice_queue;

struct notice_queue *notice_queue_create(void);

/* Copies the text. A line that is `dispensable` is left out while 16 MiB are waiting. */
void notice_queue_add(struct notice_queue *queue, FILE *stream, const char *text, bool dispensable);

/* Waits until all is written, unless the reader is behind. */
void notice_queue_catch_up(struct notice_queue *queue);

/* Waits for the reader. Returns how many lines were left out. */
size_t notice_queue_destroy(struct notice_queue *queue);

/* Writes a line at once. */
void notice_queue_bypass(FILE *stream, const char *line);
