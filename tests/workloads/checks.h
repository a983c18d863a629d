/* For the CUDA C++ workloads, which end with a message as soon as anything is wrong. */
#pragma once

#include <cstdio>
#include <unistd.h>
#include <vector>

/* For the runtime and the driver alike. */
#define CHECK(call) check_status(#call, call)

using numbers = std::vector<unsigned>;

static inline void check_status(const char *call, int status)
{
	if (status) {
		fprintf(stderr, "%s failed with %d\n", call, status);
		_exit(1);
	}
}

static inline void expect_equal(const char *what, size_t actual, size_t expected)
{
	if (actual != expected) {
		fprintf(stderr, "%s is %zu, not %zu\n", what, actual, expected);
		_exit(1);
	}
}

static inline void expect_numbers(const char *what, const unsigned *actual, const numbers &expected)
{
	for (size_t i = 0; i < expected.size(); i++)
		if (actual[i] != expected[i]) {
			fprintf(stderr, "%s[%zu] is %u, not %u\n", what, i, actual[i], expected[i]);
			_exit(1);
		}
}

static inline void expect_on_device(const char *what, const unsigned *data, const numbers &expected,
				    cudaStream_t stream)
{
	numbers actual(expected.size());

	CHECK(cudaMemcpyAsync(actual.data(), data, actual.size() * sizeof(unsigned),
			      cudaMemcpyDefault, stream));
	CHECK(cudaStreamSynchronize(stream));
	expect_numbers(what, actual.data(), expected);
}
