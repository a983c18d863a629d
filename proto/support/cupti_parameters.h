#pragma once

/* By cuptiGetVersion(). Before 13.0, automatic ranges count only kernels inside a pushed range. */
#define CUPTI_NEEDS_OUTER_RANGE(interface) ((interface) < 130000)

/* Declares one of CUPTI's size-tagged parameter structs. */
#define CUPTI_PARAMETERS(type, name, ...) \
	type name = { .structSize = type##_STRUCT_SIZE, __VA_ARGS__ }

/*
 * For a struct that has grown since CUPTI 12.6: every release takes it up to its `last` of then.
 * `name` points to it. Room follows, as 13.2 writes to its newer members whatever the size says.
 */
#define CUPTI_PARAMETERS_UP_TO(last, type, name, ...)                                         \
	struct {                                                                              \
		type known;                                                                   \
		char room[64];                                                                \
	} name##_storage = { .known = { .structSize = CUPTI_PROFILER_STRUCT_SIZE(type, last), \
					__VA_ARGS__ } };                                      \
	__typeof__(type) *(name) = &name##_storage.known
