#include "agent/trace/dispatch_counts.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/base/exit.h"
#include "agent/base/stderr_log.h"
#include "agent/trace/outbox.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

static struct {
	/* 0 unless its dispatches are being counted. */
	_Atomic pid_t pid;
	bool wants_summary;
} session;

static uint64_t setting_of(const char *variable, uint64_t minimum, uint64_t maximum,
			   uint64_t fallback)
{
	const char *text = secure_getenv(variable);
	char *end;

	if (!text || !*text)
		return fallback;

	uint64_t value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && !*end && value >= minimum && value <= maximum)
		return value;
	link_note("%s takes a whole number from %" PRIu64 " to %" PRIu64
		  ", not '%.64s'; it is taken as %" PRIu64 ".",
		  variable, minimum, maximum, text, fallback);
	return fallback;
}

void dispatch_counts_finish(void)
{
	const struct outbox_counts *counts = outbox_counts();
	bool is_complete = delivery_is_complete();

	if (atomic_exchange(&session.pid, 0) != getpid())
		return;
	/* A link that went down has said so. */
	if (!is_complete && link_is_up())
		link_note(
			"The last dispatches may not be counted, as the exit cannot wait longer.");
	if (session.wants_summary)
		stderr_log("PROF",
			   "dispatches counted %" PRIu64 ", dropped %" PRIu64 ", flushes %" PRIu64
			   "%s.",
			   counts->delivered_kernels, counts->dropped_kernels, counts->deliveries,
			   is_complete ? "" : "; later ones are unknown");
}

struct delivery_limits dispatch_counts_start(void)
{
	struct delivery_limits limits;

	limits.flush_ns =
		(int64_t)setting_of(MONITOR_VARIABLE "_FLUSH_SECONDS", 1, 3600, 1) * NS_PER_SECOND;
	limits.bytes = setting_of(MONITOR_VARIABLE "_BUFFER_BYTES", 4 << 20, 64 << 20, 32 << 20);
	session.wants_summary = setting_of(MONITOR_VARIABLE "_SUMMARY", 0, 1, 0);
	session.pid = getpid();
	exit_at_end(dispatch_counts_finish);
	return limits;
}
