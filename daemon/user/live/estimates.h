/* What is typical of a kernel, from those of its launches that bursts have held. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Launches count as alike if they have one key and about one duration. */
struct estimates *estimates_create(size_t row_length, size_t counts);
void estimates_destroy(struct estimates *estimates);

/* `coverage` is the part of the launch, up to 1, that the row's counts are of. */
void estimates_add(struct estimates *estimates, uint64_t key, double duration_ns, const double *row,
		   double coverage, bool is_resolved, bool is_first_part);

void estimates_forget(struct estimates *estimates, uint64_t key);
void estimates_forget_all(struct estimates *estimates);

/* Fills `row`, and returns how many launches it rests on; or 0 if they are too few. */
unsigned estimates_find(const struct estimates *estimates, uint64_t key, double duration_ns,
			double *row);
