/*
 * The driver double's one device, and its callbacks.
 *
 * DOUBLE_PAGEABLE  the device reaches ordinary host memory, and no counter shows it
 * DOUBLE_THREAD    it starts a thread, as the real driver does
 * DOUBLE_FAILING   NAME:N refuses the Nth launch of a kernel, or the Nth copy if NAME is "copy".
 *                  NAME:N+ refuses all later ones too.
 */
#include "tests/doubles/driver.h"

#include <cudaProfiler.h>
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/clock.h"

#ifdef PPU
#define INJECTION_VARIABLE "HGGC_INJECTION64_PATH"
#define REGISTERS_PER_CU 131072
#else
#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define REGISTERS_PER_CU 65536
#endif

/* A forked child has to begin anew. */
static pid_t initialised_pid;
struct driver_observer driver_observer;
_Thread_local struct origin current_origin;

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
	/* Another thread may be in cuptiFinalize(). */
	__auto_type on_callback = __atomic_load_n(&driver_observer.on_callback, __ATOMIC_SEQ_CST);

	if (on_callback)
		on_callback(domain, id, data);
}

void trace_enter(struct traced_call *call, CUpti_CallbackId id, const char *name,
		 const void *parameters)
{
	static atomic_uint last_correlation_id;

	call->id = id;
	call->data = (CUpti_CallbackData){ .callbackSite = CUPTI_API_ENTER,
					   .functionName = name,
					   .functionParams = parameters,
					   .context = context_current(),
					   .correlationId = ++last_correlation_id };
	if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
		call->data.symbolName =
			((const struct host_kernel *)((const cuLaunchKernel_params *)parameters)->f)
				->name;
	notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &call->data);
	current_origin = (struct origin){ call->data.correlationId, clock_now_ns(),
					  driver_observer.times_kernels };
}

CUresult trace_exit(struct traced_call *call, CUresult result)
{
	CUpti_CallbackData data = call->data;

	data.callbackSite = CUPTI_API_EXIT;
	data.functionReturnValue = &result;
	notify(CUPTI_CB_DOMAIN_DRIVER_API, call->id, &data);
	return result;
}

void trace_resource(CUpti_CallbackId id, CUcontext context, void *descriptor)
{
#ifdef PPU
	/* SDK 2.2.1 passes a module's data without the struct that should be around it. */
	if (descriptor) {
		notify(CUPTI_CB_DOMAIN_RESOURCE, id, descriptor);
		return;
	}
#endif
	notify(CUPTI_CB_DOMAIN_RESOURCE, id,
	       &(CUpti_ResourceData){ .context = context, .resourceDescriptor = descriptor });
}

bool is_made_to_fail(const char *name)
{
	static atomic_ulong count;
	const char *setting = getenv("DOUBLE_FAILING");
	size_t length = strlen(name);
	char *rest;

	if (!setting || strncmp(setting, name, length) || setting[length] != ':')
		return false;

	unsigned long first = strtoul(setting + length + 1, &rest, 10);
	unsigned long number = ++count;
	return number == first || (number > first && *rest == '+');
}

static void *await_events(void *unused)
{
	while (!poll(NULL, 0, 100))
		;
	/* A mere stop must not cut its wait short. */
	abort();
	return unused;
}

static void start_thread(void)
{
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	pthread_create(&thread, NULL, await_events, NULL);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pthread_setname_np(thread, "cuda-EvtHandlr");
	pthread_detach(thread);
}

CUresult cuInit(unsigned Flags)
{
	const char *path = getenv(INJECTION_VARIABLE);
	void *library = path ? dlopen(path, RTLD_NOW) : NULL;
	int (*inject)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
	const char *failure = getenv("DOUBLE_INIT_RESULT");
	(void)Flags;

	if (failure && !strcmp(failure, "crash"))
		raise(SIGKILL);
	if (failure)
		return (CUresult)strtol(failure, NULL, 10);
	if (getenv("DOUBLE_THREAD") && initialised_pid != getpid())
		start_thread();
	initialised_pid = !inject || inject() ? getpid() : 0;
	return initialised_pid ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
	const char *version = getenv("DOUBLE_DRIVER_VERSION");

	*driverVersion = version ? (int)strtol(version, NULL, 10) : CUDA_VERSION;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
	static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
		[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
		[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 4,
		/* In kHz: the four units have 128 cycles for each nanosecond. */
		[CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 32000000,
		[CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 1 << 20,
		[CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
		[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
		[CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
		[CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = REGISTERS_PER_CU,
		[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 233472,
	};
	(void)dev;

	*pi = values[attrib];
	if (attrib == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)
		*pi = getenv("DOUBLE_PAGEABLE") != NULL;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
	snprintf(name, len, "Double %c", 'A' + dev);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
	*count = 1;
	return initialised_pid == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
	for (size_t i = 0; i < sizeof(uuid->bytes); i++)
		uuid->bytes[i] = (char)(i + dev);
	return CUDA_SUCCESS;
}

/* CUPTI 13.2 crashes without these three. The table has its own size, and no function. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
	static const size_t table[1] = { sizeof(table) };

	/* Only the one that it always asks for. Others would be called into. */
	*ppExportTable = memcmp(pExportTableId->bytes, "\x7c\xb6\x3f\x9b", 4) ? NULL : table;
	return *ppExportTable ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	*device = ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
	snprintf(pciBusId, len, "0000:%02x:00.0", dev);
	return CUDA_SUCCESS;
}

CUresult cuProfilerStart(void)
{
	ENTER_BARE(cuProfilerStart);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuProfilerStop(void)
{
	ENTER_BARE(cuProfilerStop);
	return LEAVE(CUDA_SUCCESS);
}
