/* What the user is told about measured work that does not finish. */
#pragma once

#include "daemon/user/session/recorder.h"

/* A warning, or the end of the session if the hang is final. */
void hang_report(struct recorder *recorder, const Acu__Hang *hang, const Acu__Function *function,
		 pid_t pid, const Acu__Settings *settings);
