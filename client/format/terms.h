/* Sections and rules use the PPU's terms. The overview and the web page use each device's own. */
#pragma once

#include <stdbool.h>

#include "report.pb-c.h"

bool terms_are_nvidia(const Acu__Device *device);

/* These are for g_free(). */
char *terms_translate(bool is_nvidia, const char *text);
/* What a metric's value is. Its description tells only of the counter behind it. */
char *terms_describe(bool is_nvidia, const Acu__Column *column);
/* Of a row. NULL if the next is then called the same, as two caches are one on this device. */
char *terms_label(bool is_nvidia, const Acu__RowList *list, size_t index);
