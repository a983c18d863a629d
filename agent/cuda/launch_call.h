/* Chooses how one launch is measured: in a window, by timing alone, or not at all. */
#pragma once

#include "agent/cuda/step.h"
#include "agent/launch.h"

enum disposition {
	IGNORED,
	/* It runs outside the gate, after the window has closed. */
	MARKED,
	TIMED,
	/* It keeps the gate, and the window stays open. */
	GATED,
	RECORDED,
};

struct pending_call {
	enum disposition disposition;
	struct step step;
	struct launch launch;
};

/* Needs the gate. Fills `pending` if the launch is RECORDED. */
enum disposition launch_call_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
				   struct pending_call *pending);
