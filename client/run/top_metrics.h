/* Puts what a trace showed of a kernel beside its counters, as metrics that every page can show. */
#pragma once

#include "client/analysis/trace/kernel_ranking.h"

struct standing;

/* The ranking must outlive it. */
struct standing *standing_create(const struct kernel_ranking *ranking);
void standing_destroy(struct standing *standing);

/* For message_free(): the section of those metrics. */
Acu__Section *standing_section(void);

/* The record, or a copy with those metrics that is valid as long as it and until the next call. */
const Acu__Record *standing_add_to(struct standing *standing, const Acu__Record *record);

/* Of Acu__Note: the ranking, and the kernels of it that no record has been about. */
GPtrArray *standing_notes(const struct standing *standing);
