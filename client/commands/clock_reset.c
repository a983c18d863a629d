/* --clock-control reset. */
#include "client/commands/commands.h"

#include "client/base/exit_status.h"
#include "client/base/notice.h"
#include "client/cli/filter_options.h"
#include "client/connection/connection.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

static bool has_device(const Acu__ClockResetOutcome *outcome, uint32_t device)
{
	for (size_t i = 0; i < outcome->n_devices; i++)
		if (outcome->devices[i]->device == device)
			return true;
	return false;
}

static bool announce(const Acu__ClockReset *reset, const Acu__ClockResetOutcome *outcome,
		     GError **error)
{
	bool is_complete = true;

	if (*outcome->refusal)
		return fail(error, "No clocks were reset: %s.", outcome->refusal);
	for (size_t i = 0; i < outcome->n_devices; i++) {
		const Acu__ClockOutcome *device = outcome->devices[i];

		if (*device->refusal)
			notice(NOTICE_ERROR, "The clocks of device %u were not reset: %s.",
			       device->device, device->refusal);
		else
			notice(NOTICE_PROGRESS, "The clocks of device %u are reset",
			       device->device);
		is_complete &= !*device->refusal;
	}
	for (size_t i = 0; i < reset->n_devices; i++)
		if (!has_device(outcome, reset->devices[i]))
			return fail(error, "There is no device %u whose clocks acud can set.",
				    reset->devices[i]);
	if (!outcome->n_devices)
		return fail(error, "There is no device whose clocks acud can set.");
	return is_complete;
}

int clock_reset_run(const struct options *options, GError **error)
{
	auto_message Acu__Filter *filter = filter_from_options(options, error);
	Acu__ClockReset reset = ACU__CLOCK_RESET__INIT;

	if (!filter)
		return EXIT_USAGE;
	if (*options->command)
		notice(NOTICE_WARNING, "--clock-control reset does not run the program.");
	reset.protocol = PROTOCOL_VERSION;
	reset.n_devices = filter->n_devices;
	reset.devices = filter->devices;

	auto_message Acu__SessionMessage *answer =
		connection_ask_once(CLIENT_MESSAGE(CLOCK_RESET, clock_reset, &reset),
				    ACU__SESSION_MESSAGE__KIND_CLOCK_RESET, error);
	return answer && announce(&reset, answer->clock_reset, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
