#include "daemon/backends/cuda/cuda_checks.h"

#include <dlfcn.h>
#include <unistd.h>

#include "daemon/backends/backend.h"
#include "daemon/backends/cuda/counter_trial.h"
#include "daemon/backends/cupti/cupti_release.h"
#include "daemon/backends/findings.h"
#include "daemon/base/node_lock.h"
#include "daemon/base/process.h"
#include "proto/support/clock.h"
#include "proto/support/gpu_uuid.h"
#include "proto/support/library.h"

#define STANDBY_WAIT_NS (400 * NS_PER_MS)
#define NAME_BYTES 256
#define FIX_CUPTI                                                                                 \
	"Install a CUPTI that is 12.6 or later, knows this GPU and is no newer than the driver, " \
	"or name one in $ACU_CUPTI_LIBRARY."
#define FIX_PRIVILEGES                                                                             \
	"An administrator can load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, " \
	"or run acud as a service that allows device-wide counters. In a container, root needs "   \
	"CAP_SYS_ADMIN."

#define DRIVER_FUNCTIONS(X)                   \
	X(cuInit, REQUIRED)                   \
	X(cuDriverGetVersion, REQUIRED)       \
	X(cuDeviceGetCount, REQUIRED)         \
	X(cuDeviceGetName, REQUIRED)          \
	X(cuDeviceGetUuid_v2, REQUIRED)       \
	X(cuDevicePrimaryCtxRetain, REQUIRED) \
	X(cuDevicePrimaryCtxReset, REQUIRED)  \
	X(cuCtxSetCurrent, REQUIRED)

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
	FOUND_FINE(checks->findings, "driver", "CUDA " RELEASE_FORMAT ", with %d GPU%s",
		   RELEASE_PARTS(checks->driver_version), *gpu_count, *gpu_count == 1 ? "" : "s");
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

	int release = cupti_release_of(version);
	bool is_too_new = checks->driver_version && release / 1000 > checks->driver_version / 1000;
	if (!release)
		FOUND_PROBLEM(checks->findings, "CUPTI", FIX_CUPTI, "%s is too old for counters",
			      path);
	else if (is_too_new)
		FOUND_PROBLEM(checks->findings, "CUPTI", FIX_CUPTI,
			      RELEASE_FORMAT ", in %s, is newer than the driver",
			      RELEASE_PARTS(release), path);
	else
		FOUND_FINE(checks->findings, "CUPTI", RELEASE_FORMAT ", in %s",
			   RELEASE_PARTS(release), path);
	return release && !is_too_new;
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
		FOUND_FINE(findings, "counters",
			   "%s: they are free, and counted the %d threads of a trial kernel", gpu,
			   TRIAL_THREADS);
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
	checks->api.cuDeviceGetUuid_v2(&uuid, device);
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
