/* Why work lacks some values. A reason becomes words only on its way to the worker. */
#pragma once

/* clang-format off */
#define REASONS(X) \
	/* The work gets no counters at all. */ \
	X(EXITING, "the program was exiting, and CUPTI had shut its counters down") \
	X(GREEN_CONTEXTS, "the program uses green contexts, so its launches are only timed") \
	X(BLOCKING_CALL, "another thread stayed in a blocking call, so it is only timed") \
	X(EARLIER_WORK, "earlier work was still running, so the counters would have included it") \
	X(OTHER_CAPTURE, "another stream was being captured, which measuring would have spoilt") \
	X(COLLECTIVE, "it communicates with other GPUs, so it is only timed; --live gives it counters") \
	X(KNOWN_TO_WAIT, "its kernel seems to wait for the program or for later work, so it is only timed") \
	X(TUNING, WHY_TUNING) \
	X(UNREAD_CODE, "only timed, as acu has not read its code, and counters would hang a wait for later work (if it has none, see --replay-mode rotate)") \
	X(SKIPPED_REPEAT, "its process launched in another order in one run, where it was taken for a repeat") \
	X(UNREAD_ARGUMENTS, "its arguments could not be read") \
	X(NOT_TIMED, "CUPTI would not time it") \
	X(UNFINISHED, "it had not finished when profiling ended") \
	X(NO_HOST_MEMORY, "the host ran out of memory") \
	X(GRAPH_WAITS, "its graph has a host function, an event or a wait in it, so it is only timed") \
	X(GRAPH_UNREAD, "its graph allocates memory, has conditions, or could not be read") \
	X(GRAPH_EMPTY, "its graph has no kernel to time") \
	X(GRAPH_STRIDED, "its graph has a strided fill or copy, which cannot be replayed node by node") \
	X(GRAPH_TOO_LARGE, "its graph has over " STRINGIFY(WINDOW_LAUNCHES_MAX) " nodes, so it is only timed") \
	X(NODES_ON_PAGEABLE, "nodes are not replayed on a GPU that can reach ordinary host memory") \
	X(LEASE_REFUSED, "acud gave the process no turn on the counters") \
	/* The driver or acud has said why; see counters_explain(). */ \
	X(COUNTERS_REFUSED, "the counters were refused") \
	X(START_FAILED, "the GPU failed as the counters started") \
	X(FLUSH_FAILED, "the caches could not be flushed") \
	X(OWN_RUN_FAILED, "the GPU failed during the program's own run") \
	X(REPLAY_FAILED, "a replay pass failed") \
	X(MISCOUNTED, "CUPTI measured another number of launches than were made") \
	X(MEMORY_NEEDED, "the program needed the memory that measuring it took") \
	X(RANGE_CAPTURES, "it begins a stream capture, which a range must not") \
	/* The work runs only once, because of its kernel or its arguments. */ \
	X(UNKNOWN_MODULE, "not replayed, as its module is unknown") \
	X(UNREAD_BINARY, "not replayed, as its binary could not be read") \
	X(UNKNOWN_PARAMETERS, "not replayed, as its parameters are unknown") \
	X(CALLS_PRINTF, "not replayed, as it calls printf") \
	X(CALLS_DRIVER, "not replayed, as it calls the driver from the GPU") \
	X(REACHES_SHARED, "not replayed, as it reaches memory shared with another process") \
	X(REACHES_FOREIGN, "not replayed, as it reaches memory of another context or device") \
	X(REACHES_UNKNOWN, "not replayed, as it reaches memory of unknown origin") \
	X(REACHES_PAGEABLE, "not replayed, as it may reach ordinary host memory") \
	X(COPIES_PAGEABLE, "not replayed, as it copies to or from ordinary host memory") \
	/* Because of what the program has done. These hold from then on. */ \
	X(DEVICE_HEAP, "not replayed, as the program calls malloc on the GPU") \
	X(GRAPH_MEMORY, "not replayed, as the program has memory that belongs to a graph") \
	X(IO_MEMORY, "not replayed, as the program has mapped I/O memory") \
	X(IMPORTED_MEMORY, "not replayed, as the program has memory of another process") \
	X(MAPPED_ACROSS, "not replayed, as the program maps memory across processors") \
	X(PEER_ACCESS, "not replayed, as the program lets GPUs reach each other's memory") \
	X(SURFACES, "not replayed, as the program has surfaces, which cannot be saved") \
	X(EXTERNAL_MEMORY, "not replayed, as the program has memory that belongs to another API") \
	X(UNTRACKED_MEMORY, "not replayed, as the program has memory of unknown origin") \
	X(LATE_START, "not replayed, as CUDA started before acu could follow its memory") \
	X(NETWORK_MEMORY, "not replayed, as the program lets a network card reach its memory") \
	X(MIGRATED_MEMORY, "not replayed, as the program moves ordinary host memory to the GPU") \
	X(UNDESCRIBED_MEMORY, "not replayed, as the driver would not describe an allocation") \
	X(NO_MEMORY_TO_REPLAY, "not replayed, as the host ran out of memory") \
	/* Because a replay could not be undone. */ \
	X(NO_AGENT_CODE, "not replayed, as the GPU would not load the agent's code") \
	X(NO_ROOM, "not replayed, as there is no room to save its memory") \
	X(NO_ROOM_FOR_ALL, "not replayed, as there is no room to save all of the program's memory (see --replay-host-memory and --replay-memory)") \
	X(NO_ROOM_FOR_HOST, "not replayed, as there is no room to save its pinned or managed memory") \
	X(CHECK_FAILED, "not replayed, as the GPU could not check its memory") \
	X(HOST_SAVE_FAILED, "not replayed, as the GPU could not save its pinned or managed memory") \
	X(HAS_SHARED, "not replayed, as the program has memory that is shared with another process (see --replay-memory)") \
	X(PAGEABLE_POINTERS, "not replayed, as the GPU's memory may hold pointers to ordinary host memory") \
	X(OTHER_THREAD, "not replayed, as another thread may have used pinned or managed memory") \
	X(SHARED_CHANGED, "not replayed, as shared memory changed meanwhile") \
	X(HOST_CHANGED, "not replayed, as pinned or managed memory changed that had not been saved") \
	X(UNSAVED_CHANGED, "not replayed, as memory changed that had not been saved") \
	X(USED_HOST, "not replayed, as it may have used pinned or ordinary host memory") \
	X(NO_ROOM_FOR_LOG, "not replayed, as the driver had no room for its events or copies") \
	X(UPLOAD_AHEAD, "not replayed, as it uploads what an unfinished download has yet to write") \
	/* Because a replay, one launch at a time, might never end. */ \
	X(MAY_WAIT_FOR_PROGRAM, "not replayed, as its work had not finished, and may have been waiting for the program") \
	X(WAITS_FOR_LATER, "not replayed, as it or a launch before it waits for later work; see --replay-mode range") \
	/* Because of what a range holds. */ \
	X(RANGE_CALL, "not replayed, as it makes a call which a range must not") \
	X(RANGE_MANAGED, "not replayed, as the program has managed memory") \
	X(RANGE_ONLY_TIMED, "not replayed, as it has a collective, or a graph that is only timed") \
	X(RANGE_REACHES_HOST, "not replayed, as it reaches pinned or managed memory") \
	X(RANGE_SECOND_CONTEXT, "not replayed, as it has work on a second context or device") \
	X(RANGE_UNREAD_ARGUMENTS, "not replayed, as the arguments of a launch could not be read") \
	X(RANGE_TOO_LONG, "not replayed, as it has over " STRINGIFY(RANGE_STEPS_MAX) " calls") \
	X(RANGE_COPIES_TOO_MUCH, "not replayed, as it copies over " STRINGIFY(RANGE_HOST_MIB_MAX) " MiB to and from the host") \
	X(RANGE_BLOCKING_CALL, "not replayed, as another thread stayed in a call at its end") \
	/* It lacks instruction counts or warp samples. */ \
	X(NO_COUNTS_OF_GRAPHS, WHY_NO_COUNTS_OF_GRAPHS) \
	X(NO_COUNTS_OF_OVERLAP, WHY_NO_COUNTS_OF_OVERLAP) \
	X(COUNTS_REFUSED, "CUPTI would not count its instructions") \
	X(COUNTS_EMPTY, "CUPTI counted none of its instructions") \
	X(PATCHED_RUN_FAILED, "a launch failed with its instructions patched for counting") \
	X(TOO_MANY_VALUES, "its code gives over " STRINGIFY(SOURCE_VALUES_MAX) " readings") \
	X(WARPS_REFUSED, "CUPTI would not sample its warps") \
	X(WARPS_OVERFLOWED, "its warp samples overflowed; try a longer --warp-sampling-interval") \
	X(WARPS_UNPLACED, "CUPTI cannot place its warp samples, as it first ran unprofiled or seemed to wait") \
	X(WARPS_TOO_SHORT, "no warp was sampled, as it is shorter than the interval")
/* clang-format on */

#define RANGE_STEPS_MAX 65536
#define RANGE_HOST_MIB_MAX 1024

#define REASON_CODE(name, text) REASON_##name,

enum reason {
	NO_REASON,
	REASONS(REASON_CODE)
};

/* NULL for NO_REASON. */
const char *reason_text(enum reason reason);

/* Likewise for work that is not replayed for this reason, and may wait for other work. */
const char *reason_text_for_waiter(enum reason reason);
