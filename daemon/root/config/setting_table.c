#include "daemon/root/config/setting_table.h"

#include "daemon/root/config/config.h"
#include "proto/support/macros.h"

#define SECONDS_PER_DAY 86400

const struct setting setting_table[] = {
	{ ACCESS_SECTION, "profile", SETTING_ACCESS_LIST, RIGHT_PROFILE,
	  .help = "Who may start a session; anyone may run acu --status and acu --doctor" },
	{ ACCESS_SECTION, "device-counters", SETTING_ACCESS_LIST, RIGHT_DEVICE_COUNTERS,
	  .help = "Which of them may have acud read the counters of a whole device" },
	{ ACCESS_SECTION, "clocks", SETTING_ACCESS_LIST, RIGHT_CLOCKS,
	  .help = "Which of them may lock and reset clocks, which slows everyone on the device" },

	{ LIMITS_SECTION, "sessions", SETTING_NUMBER, LIMIT_SESSIONS, 1024, 4096,
	  "Sessions in all, running or queued" },
	{ LIMITS_SECTION, "sessions-per-user", SETTING_NUMBER, LIMIT_SESSIONS_PER_USER, 128, 4096,
	  "Sessions of one user; a parallel job with an acu for each rank makes one for each" },
	{ LIMITS_SECTION, "monitored-processes", SETTING_NUMBER, LIMIT_MONITORED, 4096, 8192,
	  "Processes whose dispatches are counted at one time; they take no session's place" },
	{ LIMITS_SECTION, "monitored-processes-per-user", SETTING_NUMBER, LIMIT_MONITORED_PER_USER,
	  1024, 8192, "How many of those may be one user's" },
	{ LIMITS_SECTION, "memory-mib", SETTING_NUMBER, LIMIT_MEMORY_MIB, 32768, 1 << 24,
	  "Memory of all workers together; sessions queue for it, as for that of the machine and "
	  "of their job" },
	{ LIMITS_SECTION, "memory-mib-per-user", SETTING_NUMBER, LIMIT_MEMORY_MIB_PER_USER, 16384,
	  1 << 24, "The same for one user; if workers grow beyond either, the largest is ended" },
	{ LIMITS_SECTION, "idle-seconds", SETTING_NUMBER, LIMIT_IDLE_SECONDS, 60, SECONDS_PER_DAY,
	  "How long a connection may last without starting a profile" },
	{ LIMITS_SECTION, "lease-seconds", SETTING_NUMBER, LIMIT_LEASE_SECONDS, 120,
	  SECONDS_PER_DAY,
	  "How long a process may keep a device's counters after another has asked for them" },

	{ MONITORING_SECTION, "listen", SETTING_ADDRESS,
	  .help = "Where to serve /metrics for Prometheus, such as 127.0.0.1:9458 or [::]:9458; "
		  "under systemd, enable acud-metrics.socket instead" },
	{ MONITORING_SECTION, "counter-profile", SETTING_PROFILE,
	  .help = "The profile whose hardware counters are served too" },
	{ MONITORING_SECTION, "interval-seconds", SETTING_NUMBER, LIMIT_INTERVAL_SECONDS, 5, 3600,
	  "How often the devices are read" },
	{ MONITORING_SECTION, "kernel-names", SETTING_NAMES_SWITCH,
	  .help = "Whether dispatch counts name their kernels, to all who can reach the metrics" },
	{ MONITORING_SECTION, "kernel-series", SETTING_NUMBER, LIMIT_KERNEL_SERIES, 2048, 8192,
	  "Series that have a kernel's name; further kernels are counted together" },
	{ MONITORING_SECTION, "kernel-series-per-user", SETTING_NUMBER,
	  LIMIT_KERNEL_SERIES_PER_USER, 512, 8192,
	  "How many of those one user's programs may start" },
};

_Static_assert(COUNT_OF(setting_table) == SETTING_COUNT, "SETTING_COUNT must follow the table");
