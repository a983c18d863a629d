/* `acud --decode`: a child of acu that turns one binary into Code records. It may crash or hang. */
#pragma once

#include <glib.h>

#include "decoding.pb-c.h"

struct decoder;

int decoder_run(int fd);

/* For back ends. `files` is of Acu__SourceFile, or NULL. It has left when the call returns. */
void decoder_send(struct decoder *decoder, const Acu__Code *code, const GPtrArray *files);

/* Answers that there is neither assembly nor lines. */
void decoder_refuse(struct decoder *decoder, const Acu__Function *function, const char *why);
