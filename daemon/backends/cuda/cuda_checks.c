#include "daemon/backends/cuda/cuda_checks.h"

#include <cupti.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/cupti/cupti_host.h"
#include "daemon/backends/findings.h"
#include "daemon/base/node_lock.h"
#include "daemon/base/process.h"
#include "proto/support/clock.h"
#include "proto/support/cupti_parameters.h"
#include "proto/support/failure.h"
#include "proto/support/gpu_uuid.h"
#include "proto/support/library.h"

/* CUDA 12.6. From 13.0 on, CUPTI is numbered by its release: 130000. */
#define RANGE_PROFILER_VERSION 24
#define STANDBY_WAIT_NS (400 * NS_PER_MS)
#define NAME_BYTES 256
#define FIX_CUPTI                                                                           \
	"Give acud a CUPTI that is 12.6 or later, knows this GPU and is no newer than the " \
	"driver, "                                                                          \
	"in $ACU_CUPTI_LIBRARY or $CUDA_HOME."
#define FIX_PRIVILEGES                                                                             \
	"An administrator can load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, " \
	"or run acud as a service that allows device-wide counters. In a container, root needs "   \
	"CAP_SYS_ADMIN."

#define DRIVER_FUNCTIONS(X)                   \
	X(cuInit, REQUIRED)                   \
	X(cuDriverGetVersion, REQUIRED)       \
	X(cuDeviceGetCount, REQUIRED)         \
	X(cuDeviceGetName, REQUIRED)          \
	X(cuDeviceGetUuid, REQUIRED)          \
	X(cuDevicePrimaryCtxRetain, REQUIRED) \
	X(cuDevicePrimaryCtxReset, REQUIRED)  \
	X(cuCtxSetCurrent, REQUIRED)
#define TRIAL_FUNCTIONS(X)                                        \
	X(cuptiGetResultString, REQUIRED)                         \
	X(cuptiProfilerInitialize, REQUIRED)                      \
	X(cuptiDeviceGetChipName, REQUIRED)                       \
	X(cuptiRangeProfilerEnable, REQUIRED)                     \
	X(cuptiRangeProfilerDisable, REQUIRED)                    \
	X(cuptiRangeProfilerGetCounterDataSize, REQUIRED)         \
	X(cuptiRangeProfilerCounterDataImageInitialize, REQUIRED) \
	X(cuptiRangeProfilerSetConfig, REQUIRED)                  \
	X(cuptiRangeProfilerStart, REQUIRED)                      \
	X(cuptiRangeProfilerStop, REQUIRED)

struct trial_api {
	TRIAL_FUNCTIONS(LIBRARY_MEMBER)
};

struct trial {
	struct trial_api api;
	CUpti_RangeProfiler_Object *profiler;
	struct cupti_host host;
	uint8_t *image;
	size_t image_bytes;
};

static const char *trial_names[] = { "gpu__time_duration.sum" };

struct driver_api {
	DRIVER_FUNCTIONS(LIBRARY_MEMBER)
};

struct checks {
	struct findings *findings;
	const struct backend_setup *setup;
	struct driver_api api;
	/* 13000 for 13.0. */
	int driver_version;
};

static const struct driver_failure {
	CUresult result;
	const char *cause;
	const char *fix;
} driver_failures[] = {
	{ CUDA_ERROR_NO_DEVICE, "it shows no GPU",
	  "Check $CUDA_VISIBLE_DEVICES, and that this job or container was given a GPU." },
	{ CUDA_ERROR_STUB_LIBRARY, "it is the toolkit's stub",
	  "Take the toolkit's stubs folder out of $LD_LIBRARY_PATH." },
	{ CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "its library and its kernel module differ in version",
	  "Restart the machine, or load the nvidia modules again." },
	{ CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, "its compatibility package does not fit",
	  "Take the toolkit's compat folder out of the loader's path, or update the driver." },
	{ CUDA_ERROR_SYSTEM_NOT_READY, "the GPUs' fabric is not ready",
	  "Start the service nvidia-fabricmanager, in the driver's version." },
	{ CUDA_ERROR_DEVICE_UNAVAILABLE, "the GPU is in exclusive mode and in use",
	  "Wait for the process that has it, or use another GPU." },
	{ CUDA_ERROR_OUT_OF_MEMORY, "there is no memory for a context",
	  "Wait for the processes that fill the GPU, or use another." },
	{ CUDA_ERROR_UNKNOWN, "it fails",
	  "Check that nvidia-smi works and that this user can open /dev/nvidiactl and "
	  "/dev/nvidia-uvm. The kernel's log may name the cause." },
};

static CUptiResult enable(struct trial *trial, CUcontext context, CUdevice device,
			  const char **chip)
{
	CUPTI_PARAMETERS(CUpti_Profiler_Initialize_Params, start, .pPriv = NULL);
	CUPTI_PARAMETERS(CUpti_Device_GetChipName_Params, name, .deviceIndex = device);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Enable_Params, enabling, .ctx = context);
	CUptiResult result;

	if ((result = trial->api.cuptiProfilerInitialize(&start)) ||
	    (result = trial->api.cuptiDeviceGetChipName(&name)) ||
	    (result = trial->api.cuptiRangeProfilerEnable(&enabling)))
		return result;
	*chip = name.pChipName;
	trial->profiler = enabling.pRangeProfilerObject;
	return CUPTI_SUCCESS;
}

static CUptiResult create_image(struct trial *trial)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_GetCounterDataSize_Params, size,
			 .pRangeProfilerObject = trial->profiler, .pMetricNames = trial_names,
			 .numMetrics = COUNT_OF(trial_names), .maxNumOfRanges = 1,
			 .maxNumRangeTreeNodes = 1);
	CUptiResult result = trial->api.cuptiRangeProfilerGetCounterDataSize(&size);

	if (result)
		return result;
	trial->image_bytes = size.counterDataSize;
	trial->image = g_malloc0(trial->image_bytes);

	CUPTI_PARAMETERS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, blank,
			 .pRangeProfilerObject = trial->profiler,
			 .counterDataSize = trial->image_bytes, .pCounterData = trial->image);
	return trial->api.cuptiRangeProfilerCounterDataImageInitialize(&blank);
}

/* Only the start finds out that someone else has the hardware. */
static CUptiResult run_empty_pass(const struct trial *trial)
{
	CUPTI_PARAMETERS(
		CUpti_RangeProfiler_SetConfig_Params, configuration,
		.pRangeProfilerObject = trial->profiler,
		.configSize = trial->host.configuration_bytes, .pConfig = trial->host.configuration,
		.counterDataImageSize = trial->image_bytes, .pCounterDataImage = trial->image,
		.range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay, .maxRangesPerPass = 1,
		.numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Start_Params, start,
			 .pRangeProfilerObject = trial->profiler);
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Stop_Params, stop,
			 .pRangeProfilerObject = trial->profiler);
	CUptiResult result;

	if ((result = trial->api.cuptiRangeProfilerSetConfig(&configuration)) ||
	    (result = trial->api.cuptiRangeProfilerStart(&start)))
		return result;
	return trial->api.cuptiRangeProfilerStop(&stop);
}

static void trial_finish(struct trial *trial)
{
	CUPTI_PARAMETERS(CUpti_RangeProfiler_Disable_Params, disabling,
			 .pRangeProfilerObject = trial->profiler);

	if (trial->profiler)
		trial->api.cuptiRangeProfilerDisable(&disabling);
	cupti_host_close(&trial->host);
	g_free(trial->image);
}

/*
 * Starts and stops a GPU's counters as the agent would, to learn whether that works. The context
 * must be current. Sets `why`, a clause, unless it succeeds.
 */
static CUptiResult counter_trial_run(const struct backend_setup *setup, CUcontext context,
				     CUdevice device, GError **why)
{
	struct trial trial = { 0 };
	const char *missing =
		LIBRARY_BIND(cupti_library_open(setup->tools_library), TRIAL_FUNCTIONS, &trial.api);
	const char *chip = NULL, *result_name = "an unknown error";

	if (missing) {
		failure_set(why, "CUPTI lacks %s", missing);
		return CUPTI_ERROR_NOT_COMPATIBLE;
	}

	CUptiResult result = enable(&trial, context, device, &chip);
	if (!result && (!cupti_host_open(&trial.host, setup->tools_library, chip,
					 CUPTI_PROFILER_TYPE_RANGE_PROFILER, why) ||
			!cupti_host_plan(&trial.host, trial_names, COUNT_OF(trial_names), why)))
		result = CUPTI_ERROR_NOT_COMPATIBLE;
	if (!result && !(result = create_image(&trial)))
		result = run_empty_pass(&trial);
	if (result && !*why) {
		trial.api.cuptiGetResultString(result, &result_name);
		failure_set(why, "CUPTI refuses with %s", result_name);
	}
	trial_finish(&trial);
	return result;
}

static bool succeeded(const struct checks *checks, CUresult result)
{
	const struct driver_failure *failure = driver_failures;

	if (!result)
		return true;
	while (failure->result != result && failure->result != CUDA_ERROR_UNKNOWN)
		failure++;
	FOUND_PROBLEM(checks->findings, "driver", failure->fix, "%s (CUDA error %d)",
		      failure->cause, result);
	return false;
}

static bool check_driver(struct checks *checks, int *gpu_count)
{
	void *library = library_open(checks->setup->driver_library);

	if (!library) {
		FOUND_PROBLEM(checks->findings, "driver", CUDA_INSTALLATION_ADVICE,
			      "programs cannot load it: %s", dlerror());
		return false;
	}

	const char *missing = LIBRARY_BIND(library, DRIVER_FUNCTIONS, &checks->api);
	if (missing) {
		FOUND_PROBLEM(checks->findings, "driver", "Update the NVIDIA driver.",
			      "it lacks %s", missing);
		return false;
	}
	if (!succeeded(checks, checks->api.cuInit(0)) ||
	    !succeeded(checks, checks->api.cuDriverGetVersion(&checks->driver_version)) ||
	    !succeeded(checks, checks->api.cuDeviceGetCount(gpu_count)))
		return false;
	FOUND_FINE(checks->findings, "driver", "CUDA %d.%d, with %d GPU%s",
		   checks->driver_version / 1000, checks->driver_version % 1000 / 10, *gpu_count,
		   *gpu_count == 1 ? "" : "s");
	return true;
}

static bool check_cupti(const struct checks *checks)
{
	const char *path = checks->setup->tools_library;
	void *library = library_open(path);
	__typeof__(cuptiGetVersion) *get_version =
		library ? dlsym(library, "cuptiGetVersion") : NULL;
	uint32_t version = 0;

	if (!get_version) {
		FOUND_PROBLEM(
			checks->findings, "CUPTI",
			"Make acud's CUPTI readable here. A container must have it mounted at "
			"the same path.",
			"programs cannot load it: %s", dlerror());
		return false;
	}
	get_version(&version);

	bool is_too_old = version < RANGE_PROFILER_VERSION;
	bool is_too_new =
		checks->driver_version && (int)version / 10000 > checks->driver_version / 1000;
	if (is_too_old || is_too_new)
		FOUND_PROBLEM(checks->findings, "CUPTI", FIX_CUPTI, "%s (interface %u) is %s", path,
			      version,
			      is_too_old ? "too old for counters" : "newer than the driver");
	else
		FOUND_FINE(checks->findings, "CUPTI", "%s (interface %u)", path, version);
	return !is_too_old && !is_too_new;
}

/* The driver does not say who has the counters, so this goes by the names of processes. */
static char *name_suspects(void)
{
	static const char *const holders[] = { "nv-hostengine", "dcgm-exporter", "ncu",
					       "nsys",          "nvprof",        NULL };
	g_autoptr(GArray) all = process_list();
	g_autoptr(GArray) suspects = g_array_new(false, false, sizeof(pid_t));
	struct process_facts facts;

	for (guint i = 0; i < all->len; i++)
		if (process_read(g_array_index(all, pid_t, i), &facts) &&
		    g_strv_contains(holders, facts.name))
			g_array_append_val(suspects, g_array_index(all, pid_t, i));
	return findings_name_processes(suspects);
}

static void tell_of_restriction(struct findings *findings, const char *gpu)
{
	const Acu__Rights *rights = findings->diagnosis->rights;

	if (rights && !*rights->why_no_sampling)
		FOUND_NOTE(findings, "counters", NULL,
			   "%s: the driver keeps them for administrators, so acud will read the "
			   "device-wide ones instead",
			   gpu);
	else
		FOUND_PROBLEM(findings, "counters", FIX_PRIVILEGES,
			      "%s: the driver keeps them for administrators", gpu);
}

static void try_counters(const struct checks *checks, CUdevice device, const char *gpu)
{
	struct findings *findings = checks->findings;
	g_autoptr(GError) why = NULL;
	CUcontext context;

	if (!succeeded(checks, checks->api.cuDevicePrimaryCtxRetain(&context, device)) ||
	    !succeeded(checks, checks->api.cuCtxSetCurrent(context)))
		return;

	CUptiResult result = counter_trial_run(checks->setup, context, device, &why);
	g_autofree char *suspects = result == CUPTI_ERROR_HARDWARE_BUSY ? name_suspects() : NULL;
	if (!result)
		FOUND_FINE(findings, "counters", "%s: this user can read them, and they are free",
			   gpu);
	else if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
		tell_of_restriction(findings, gpu);
	else if (suspects)
		FOUND_PROBLEM(findings, "counters",
			      "End the other profiler, or pause DCGM with dcgmi profile --pause.",
			      "%s: another profiler or monitor holds them%s%s", gpu,
			      *suspects ? ", perhaps " : "", suspects);
	else
		FOUND_PROBLEM(findings, "counters",
			      result == CUPTI_ERROR_NOT_COMPATIBLE
				      ? FIX_CUPTI
				      : "A virtual GPU needs profiling enabled on its host, and "
					"confidential computing must be off. " FIX_CUPTI,
			      "%s: %s", gpu, why->message);
	checks->api.cuDevicePrimaryCtxReset(device);
}

static bool take_turn(int lock)
{
	int64_t deadline = clock_now_ns() + STANDBY_WAIT_NS;

	while (node_lock_has_standby(lock) && clock_now_ns() < deadline && !node_lock_try(lock))
		clock_sleep_ns(NS_PER_MS);
	return node_lock_try(lock);
}

static void check_gpu(const struct checks *checks, CUdevice device)
{
	char name[NAME_BYTES] = "", uuid_text[GPU_UUID_TEXT_BYTES];
	CUuuid uuid = { 0 };

	checks->api.cuDeviceGetName(name, sizeof(name), device);
	checks->api.cuDeviceGetUuid(&uuid, device);
	gpu_uuid_format(uuid.bytes, uuid_text);

	const struct managed_device *known =
		backend_find_device(checks->findings->devices, uuid_text);
	g_autofree char *gpu =
		g_strdup_printf("[%u] %s", known ? known->index : (unsigned)device, name);
	/* A session must neither be disturbed by the trial, nor be taken for a stranger. */
	int lock = node_lock_open(known ? known->node : NULL);
	if (take_turn(lock))
		try_counters(checks, device, gpu);
	else
		FOUND_NOTE(checks->findings, "counters", NULL,
			   "%s: not tried, as another acu has them; sessions take turns", gpu);
	if (lock >= 0)
		close(lock);
}

void cuda_checks_run(struct findings *findings, const struct backend_setup *setup)
{
	struct checks checks = { .findings = findings, .setup = setup };
	int gpu_count = 0, tried = 0;

	bool has_driver = check_driver(&checks, &gpu_count);

	if (!check_cupti(&checks) || !has_driver)
		return;
	while (tried < gpu_count && (!tried || findings_has_time(findings)))
		check_gpu(&checks, tried++);
	if (tried < gpu_count)
		FOUND_NOTE(findings, "counters", "Choose another with $CUDA_VISIBLE_DEVICES.",
			   "only %d of %d GPUs tried, to save time", tried, gpu_count);
}
