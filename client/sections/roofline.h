/* The RooflineChart of a section file, as metrics and a table that every page can show. */
#pragma once

#include "sections.pb-c.h"

/*
 * Defines a metric for each of the charts' rates, and leaves its name in the rate's `metric`. The
 * section must have been unpacked, as its lists are reallocated.
 */
void roofline_define_metrics(Acu__Section *section);
