/* The greatest possible value of a metric, where that follows from the suffix of its name. */
#pragma once

/* As a formula, or NULL. */
const char *bounds_maximum_of(const char *name);

/* For a counter's rate per cycle: the name of its peak, for g_free(). Otherwise NULL. */
char *bounds_peak_of(const char *name);

/* Returns `value`, or the bound that it passes only by rounding, or else NaN. */
double bounds_apply(double value, double maximum);
