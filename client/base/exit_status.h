/* acu's own exit statuses. Otherwise it ends the way its target did. */
#pragma once

enum {
	EXIT_USAGE = 2,
	EXIT_NOTHING_PROFILED = 3,
	EXIT_CONDITION_FAILED = 4,
	EXIT_CONDITION_NOT_JUDGED = 5,
	EXIT_TIMED_OUT = 124,
	EXIT_TARGET_NOT_EXECUTABLE = 126,
	EXIT_TARGET_NOT_FOUND = 127,
};
