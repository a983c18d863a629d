/* Puts what a trace showed of a kernel beside its counters, as metrics that every page can show. */
#pragma once

#include "client/analysis/trace/kernel_ranking.h"

struct top_metrics;

/* The ranking must outlive it. */
struct top_metrics *top_metrics_create(const struct kernel_ranking *ranking);
void top_metrics_destroy(struct top_metrics *top_metrics);

/* For message_free(): the section of those metrics. */
Acu__Section *top_metrics_section(void);

/* The record, or a copy with those metrics that is valid as long as it and until the next call. */
const Acu__Record *top_metrics_add_to(struct top_metrics *top_metrics, const Acu__Record *record);

/* Of Acu__Note: the ranking, and the kernels of it that no record has been about. */
GPtrArray *top_metrics_notes(const struct top_metrics *top_metrics);
