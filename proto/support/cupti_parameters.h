#pragma once

/* Declares one of CUPTI's size-tagged parameter structs. */
#define CUPTI_PARAMETERS(type, name, ...) \
	type name = { .structSize = type##_STRUCT_SIZE, __VA_ARGS__ }
