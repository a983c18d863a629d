/* What the events of each kind have. */
#pragma once

#include <stdbool.h>

#include "trace.pb-c.h"

#define TRACE_KIND_LAST ACU__TRACE_KIND__TRACE_RELEASE
#define TRACE_CONTEXT_DESTROYED "context destroyed"

static inline bool trace_kind_is_of_memory(Acu__TraceKind kind)
{
	return kind == ACU__TRACE_KIND__TRACE_ALLOCATION || kind == ACU__TRACE_KIND__TRACE_RELEASE;
}

static inline bool trace_kind_has_bytes(Acu__TraceKind kind)
{
	return kind == ACU__TRACE_KIND__TRACE_COPY || kind == ACU__TRACE_KIND__TRACE_FILL ||
	       trace_kind_is_of_memory(kind);
}

static inline bool trace_kind_has_device(Acu__TraceKind kind)
{
	return kind == ACU__TRACE_KIND__TRACE_KERNEL || kind == ACU__TRACE_KIND__TRACE_CONTEXT ||
	       trace_kind_has_bytes(kind);
}

/* Kernels, copies and fills. */
static inline bool trace_kind_is_device_work(Acu__TraceKind kind)
{
	return (unsigned)kind <= ACU__TRACE_KIND__TRACE_FILL;
}

/* The driver moves managed memory by itself, in no context or stream. */
static inline bool trace_site_is_migration(const Acu__TraceSite *site)
{
	return site->kind == ACU__TRACE_KIND__TRACE_COPY && !site->context && !site->stream;
}
