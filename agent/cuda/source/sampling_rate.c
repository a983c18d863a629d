#include "agent/cuda/source/sampling_rate.h"

#include "proto/protocol.h"

/* A unit gives one sample for each interval. On an H100, 966,000 of them fit 8 MiB. */
#define SAMPLE_BYTES 8
/* A larger buffer takes longer to set up, and a full one 60 ms to read. */
#define BUFFER_BYTES (16UL << 20)
#define BUFFER_MAX_BYTES (512UL << 20)

double sampling_rate_capacity(struct sampling_setup setup)
{
	return (double)(setup.buffer_bytes << setup.exponent) / SAMPLE_BYTES;
}

struct sampling_setup sampling_rate_for(double unit_cycles, uint32_t fixed_interval_cycles)
{
	struct sampling_setup setup = { false, SAMPLING_EXPONENT_MIN, BUFFER_BYTES };

	while (setup.exponent < SAMPLING_EXPONENT_MAX &&
	       (fixed_interval_cycles ? 1U << setup.exponent < fixed_interval_cycles
				      : sampling_rate_capacity(setup) < unit_cycles))
		setup.exponent++;
	while (setup.buffer_bytes < BUFFER_MAX_BYTES && sampling_rate_capacity(setup) < unit_cycles)
		setup.buffer_bytes *= 2;
	return setup;
}
