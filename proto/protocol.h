/* Constants that acu, acud and the agent must agree on. */
#pragma once

#define PROTOCOL_VERSION 3
/* acud serves this and every later one, as images are rebuilt long after their host. */
#define PROTOCOL_OLDEST 2
#define PROTOCOL_IS_SERVED(version) ((version) >= PROTOCOL_OLDEST && (version) <= PROTOCOL_VERSION)

#define SYSTEM_SOCKET "/run/acud/acud.sock"

/* Tells the agent where its session worker listens. */
#define AGENT_SOCKET_VARIABLE "ACU_AGENT_SOCKET"

/* What the agent opens to reach it. */
#define NANOMSG_LIBRARY "libnanomsg.so.5"

/* If set, the agent keeps out of every process but this one. */
#define ONLY_PID_VARIABLE "ACU_ONLY_PID"

/* Set in a session that traces, as some hooks are chosen before the agent has connected. */
#define TRACE_VARIABLE "ACU_TRACE"

/* Has the agent count dispatches for the service, unless it is in a session. */
#define MONITOR_VARIABLE "ACU_MONITOR"

/* How acud's refusal starts on a machine without devices. */
#define NOTHING_TO_PROFILE "Nothing on this machine can be profiled"

/* The name of every thread that the agent adds to a process. */
#define AGENT_THREAD_NAME "acu-agent"

/* The function that a launch of a whole graph is reported under. */
#define GRAPH_FUNCTION_NAME "graph"

/* Makes a metric's name of an Attribute's. */
#define ATTRIBUTE_PREFIX "device__attribute_"

/* NVIDIA's name for the duration, which every device answers to. */
#define NATIVE_DURATION_METRIC "gpu__time_duration.sum"

/* Before a metric's name, it asks for its series over the course of each launch too. */
#define SERIES_PREFIX "pmsampling:"

/* A binary in SessionRequest.binary_folder, by its checksum. It is whole once it has this name. */
#define BINARY_FILE_FORMAT "%08x.bin"

/* The bounds of --warp-sampling-interval, as powers of two. */
#define SAMPLING_EXPONENT_MIN 7
#define SAMPLING_EXPONENT_MAX 16

/* No message on a socket and no record in a report is larger. */
#define MESSAGE_MAX_BYTES (16UL << 20)

#define COUNTER_CHUNK_BYTES (256UL << 10)
#define COUNTER_IMAGE_MAX_BYTES (1UL << 30)
#define BATCH_MAX_LAUNCHES 1024
#define REPLAY_WINDOW_MAX 1024
/* A window is counted in spans of --replay-window launches, and may be a whole graph's nodes. */
#define WINDOW_LAUNCHES_MAX 65536
/* Of one launch in one source pass. Those of both passes fit a message. */
#define SOURCE_VALUES_MAX 400000
#define STALL_COUNTERS_MAX 128
#define LEASE_WAIT_SECONDS 300
/* The longest that Ctrl-Z waits for the counters to be given back. */
#define SUSPENSION_SECONDS 10
#define STATUS_COMMAND_MAX_BYTES 1024
#define STATUS_MAX_CLAIMS 16384
#define MONITORED_NAME_MAX_BYTES 1024
#define MONITORED_KERNELS_PER_MESSAGE 64
#define MONITORED_CARDS_MAX 256

/* How the supervisor's refusal of samples begins, which the worker looks for. */
#define WHY_NOT_ON_DEVICE "the driver lists no process of this session on the device"

/* Counting patches each kernel as it is launched, which may wait for those that are running. */
#define WHY_NO_COUNTS_OF_OVERLAP "a range with a graph or with several streams is not counted"
#define WHY_NO_COUNTS_OF_GRAPHS "a whole graph is not counted; see --graph-profiling node"

/* The overview knows such launches by its start, so saved reports need that to stay. */
#define WHY_TUNING_START "it is part of XLA's tuning"
#define WHY_TUNING \
	WHY_TUNING_START ", which measuring would disturb; --measure-each-launch measures it"

/* Live counters: the bounds of the interval, and the most samples of a burst. */
#define LIVE_INTERVAL_MIN_NS 1000
#define LIVE_INTERVAL_MAX_NS 1000000
#define BURST_SAMPLES_MAX 4096
/* So many launches of a device get a record, and after that only those that a burst has measured.
 */
#define LIVE_LAUNCHES_MAX 100000
