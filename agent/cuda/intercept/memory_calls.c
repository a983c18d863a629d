#include "agent/cuda/intercept/memory_calls.h"

#include "agent/base/mappings.h"
#include "agent/base/vector.h"
#include "agent/cuda/program/kernel.h"
#include "agent/cuda/program/memory.h"

/* Physical allocations that another process or device can reach too. */
static VECTOR(CUmemGenericAllocationHandle) shared_handles;

static size_t alloc_demand(const CUpti_CallbackData *call)
{
	/* cuMemAllocAsync() and cuMemAllocFromPoolAsync() begin with the same two parameters. */
	return ((const cuMemAlloc_v2_params *)call->functionParams)->bytesize;
}

static size_t create_demand(const CUpti_CallbackData *call)
{
	return ((const cuMemCreate_params *)call->functionParams)->size;
}

static size_t pitch_demand(const CUpti_CallbackData *call)
{
	const cuMemAllocPitch_v2_params *parameters = call->functionParams;

	return parameters->WidthInBytes * parameters->Height;
}

/* Also for the calls that allocate managed and pinned memory. */
static void after_alloc(const CUpti_CallbackData *call)
{
	const cuMemAlloc_v2_params *parameters = call->functionParams;

	memory_add_allocation(*parameters->dptr, parameters->bytesize, call->context, false);
}

static void after_alloc_pitch(const CUpti_CallbackData *call)
{
	const cuMemAllocPitch_v2_params *parameters = call->functionParams;

	memory_add_allocation(*parameters->dptr, *parameters->pPitch * parameters->Height,
			      call->context, false);
}

static void after_graph_alloc(const CUpti_CallbackData *call)
{
	(void)call;
	memory_give_up("not replayed, as the program has memory that belongs to a graph");
}

/* Its globals and its use of the heap matter to later windows, although it is not replayed. */
static void notice_node(const CUpti_CallbackData *call, CUfunction function, CUkernel kernel)
{
	if (call->context && (function || kernel))
		kernel_notice(call->context, function ? function : (CUfunction)kernel);
}

static void after_add_kernel_node(const CUpti_CallbackData *call)
{
	const cuGraphAddKernelNode_v2_params *parameters = call->functionParams;

	notice_node(call, parameters->nodeParams->func, parameters->nodeParams->kern);
}

static void after_add_kernel_node_v1(const CUpti_CallbackData *call)
{
	const cuGraphAddKernelNode_params *parameters = call->functionParams;

	notice_node(call, parameters->nodeParams->func, NULL);
}

static void after_set_kernel_node(const CUpti_CallbackData *call)
{
	const cuGraphKernelNodeSetParams_v2_params *parameters = call->functionParams;

	notice_node(call, parameters->nodeParams->func, parameters->nodeParams->kern);
}

static void after_set_kernel_node_v1(const CUpti_CallbackData *call)
{
	const cuGraphKernelNodeSetParams_params *parameters = call->functionParams;

	notice_node(call, parameters->nodeParams->func, NULL);
}

static void notice_any_node(const CUpti_CallbackData *call, const CUgraphNodeParams *node)
{
	if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
		after_graph_alloc(call);
	else if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
		notice_node(call, node->kernel.func, node->kernel.kern);
}

static void after_add_node(const CUpti_CallbackData *call)
{
	notice_any_node(call, ((const cuGraphAddNode_v2_params *)call->functionParams)->nodeParams);
}

static void after_add_node_v1(const CUpti_CallbackData *call)
{
	notice_any_node(call, ((const cuGraphAddNode_params *)call->functionParams)->nodeParams);
}

static void after_set_node(const CUpti_CallbackData *call)
{
	notice_any_node(call,
			((const cuGraphNodeSetParams_params *)call->functionParams)->nodeParams);
}

static void after_alloc_async(const CUpti_CallbackData *call)
{
	const cuMemAlloc_v2_params *parameters = call->functionParams;

	if (context_capture_count)
		after_graph_alloc(call);
	else
		memory_add_allocation(*parameters->dptr, parameters->bytesize, NULL, false);
}

/* On entry, because by the exit another thread may have been given the same address. */
static void before_free(const CUpti_CallbackData *call)
{
	CUdeviceptr address = ((const cuMemFree_v2_params *)call->functionParams)->dptr;
	const struct region *region = memory_find(address);

	if (region && region->start == address && !region->is_global && !region->handle)
		memory_remove(address, 1);
}

static void before_free_host(const CUpti_CallbackData *call)
{
	CUdeviceptr host = (CUdeviceptr)((const cuMemFreeHost_params *)call->functionParams)->p;
	CUdeviceptr address = host;

	api.cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, host);

	const struct region *region = memory_find(address);
	if (region && region->kind == REGION_PINNED && region->start == address)
		memory_remove(address, 1);
}

/* The driver's three ways to ask for a global all begin with these two parameters. */
static void after_get_global(const CUpti_CallbackData *call)
{
	const cuModuleGetGlobal_v2_params *parameters = call->functionParams;
	CUdeviceptr start;
	size_t size;

	if (parameters->dptr && !api.cuMemGetAddressRange(&start, &size, *parameters->dptr))
		memory_add_allocation(start, size, call->context, true);
}

static void share_range(CUdeviceptr start, size_t size)
{
	size_t count;
	struct region *regions = memory_regions(&count);

	for (struct region *region = regions; region < regions + count; region++) {
		if (region->start >= start + size || start >= region->start + region->size)
			continue;
		region->is_exported = true;
		if (region->kind == REGION_PRIVATE)
			region->kind = REGION_SHARED;
	}
}

static bool spares_range(const struct mapping *mapping, void *range)
{
	const struct region *region = range;

	return !mapping->is_shared || mapping->start >= region->start + region->size ||
	       region->start >= mapping->end;
}

static void after_host_register(const CUpti_CallbackData *call)
{
	const cuMemHostRegister_v2_params *parameters = call->functionParams;
	CUdeviceptr host = (CUdeviceptr)parameters->p;
	CUdeviceptr address;

	/* Even reading another device's registers has effects. */
	if (parameters->Flags & CU_MEMHOSTREGISTER_IOMEMORY) {
		memory_give_up("not replayed, as the program has mapped I/O memory");
		return;
	}
	memory_add_allocation(host, parameters->bytesize, call->context, false);
	if (!mappings_visit(spares_range,
			    &(struct region){ .start = host, .size = parameters->bytesize }) &&
	    !api.cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, host))
		share_range(address, 1);
}

static void after_export_pointer(const CUpti_CallbackData *call)
{
	/* cuMemPoolExportPointer() has the same two parameters. */
	share_range(((const cuIpcGetMemHandle_params *)call->functionParams)->dptr, 1);
}

static void after_export_range(const CUpti_CallbackData *call)
{
	const cuMemGetHandleForAddressRange_params *parameters = call->functionParams;

	share_range(parameters->dptr, parameters->size);
}

/* The one attribute that can be set is how memory is made ready for a network card. */
static void after_set_pointer_attribute(const CUpti_CallbackData *call)
{
	share_range(((const cuPointerSetAttribute_params *)call->functionParams)->ptr, 1);
}

static void after_import_pointer(const CUpti_CallbackData *call)
{
	struct region region = { .kind = REGION_SHARED, .context = call->context };
	CUdeviceptr address = **(CUdeviceptr *const *)call->functionParams;

	if (api.cuMemGetAddressRange(&region.start, &region.size, address) ||
	    api.cuCtxGetDevice(&region.device))
		memory_give_up("not replayed, as the program has memory of another process");
	else
		memory_add(region);
}

static bool is_shared_handle(CUmemGenericAllocationHandle handle)
{
	for (size_t i = 0; i < shared_handles.count; i++)
		if (shared_handles.items[i] == handle)
			return true;
	return false;
}

static void share_handle(CUmemGenericAllocationHandle handle)
{
	size_t count;
	const struct region *regions = memory_regions(&count);

	if (!is_shared_handle(handle) && !vector_push(&shared_handles, handle))
		memory_give_up("not replayed, as the host ran out of memory");
	for (size_t i = 0; i < count; i++)
		if (regions[i].handle == handle)
			share_range(regions[i].start, 1);
}

static void after_export_handle(const CUpti_CallbackData *call)
{
	share_handle(((const cuMemExportToShareableHandle_params *)call->functionParams)->handle);
}

static void after_import_handle(const CUpti_CallbackData *call)
{
	share_handle(
		*((const cuMemImportFromShareableHandle_params *)call->functionParams)->handle);
}

static void after_map(const CUpti_CallbackData *call)
{
	const cuMemMap_params *parameters = call->functionParams;

	memory_add((struct region){ .start = parameters->ptr,
				    .size = parameters->size,
				    .kind = REGION_READ_ONLY,
				    .handle = parameters->handle });
}

static void before_unmap(const CUpti_CallbackData *call)
{
	const cuMemUnmap_params *parameters = call->functionParams;

	memory_remove(parameters->ptr, parameters->size);
}

static void grant_access(struct region *region, const CUmemAccessDesc *access)
{
	bool is_writable = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
	unsigned type = 0;
	int owner = -1;

	api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, region->start);
	api.cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, region->start);
	if (access->location.type != CU_MEM_LOCATION_TYPE_DEVICE || access->location.id != owner ||
	    type != CU_MEMORYTYPE_DEVICE) {
		if (access->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
			memory_give_up(
				"not replayed, as the program maps memory across processors");
		return;
	}
	region->device = owner;
	region->kind = !is_writable                                              ? REGION_READ_ONLY
		       : region->is_exported || is_shared_handle(region->handle) ? REGION_SHARED
										 : REGION_PRIVATE;
}

static void after_set_access(const CUpti_CallbackData *call)
{
	const cuMemSetAccess_params *parameters = call->functionParams;
	CUdeviceptr address = parameters->ptr;
	struct region *region;

	while (address < parameters->ptr + parameters->size && (region = memory_find(address))) {
		for (size_t i = 0; i < parameters->count; i++)
			grant_access(region, &parameters->desc[i]);
		address = region->start + region->size;
	}
}

static void after_peer_access(const CUpti_CallbackData *call)
{
	(void)call;
	memory_give_up("not replayed, as the program lets GPUs reach each other's memory");
}

static void after_surface(const CUpti_CallbackData *call)
{
	(void)call;
	memory_give_up("not replayed, as the program has surfaces, which cannot be saved");
}

static void after_external_memory(const CUpti_CallbackData *call)
{
	(void)call;
	memory_give_up("not replayed, as the program has memory that belongs to another API");
}

static void after_untracked_memory(const CUpti_CallbackData *call)
{
	(void)call;
	memory_give_up("not replayed, as the program has memory of unknown origin");
}

/* It is the form of the pointer attribute that covers every allocation. */
static void after_set_context_flags(const CUpti_CallbackData *call)
{
	if (((const cuCtxSetFlags_params *)call->functionParams)->flags & CU_CTX_SYNC_MEMOPS)
		memory_give_up("not replayed, as the program lets a network card reach its memory");
}

/* Pages that have moved to the GPU escape the counter of accesses to the host. */
static void after_migration(const CUpti_CallbackData *call)
{
	/* Every call that prefetches or advises on one range begins with its address. */
	if (api.cuPointerGetAttribute(&(unsigned){ 0 }, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
				      *(const CUdeviceptr *)call->functionParams))
		memory_give_up(
			"not replayed, as the program moves ordinary host memory to the GPU");
}

static void after_green_context(const CUpti_CallbackData *call)
{
	(void)call;
	context_has_green_ones = true;
}

const struct call_rule memory_call_rules[] = {
	{ "MemAlloc_v2", CALL_ALLOCATE, .after = after_alloc, .demand = alloc_demand },
	{ "MemAllocPitch_v2", CALL_ALLOCATE, .after = after_alloc_pitch, .demand = pitch_demand },
	{ "MemAllocAsync", .after = after_alloc_async, .demand = alloc_demand },
	{ "MemAllocFromPoolAsync", .after = after_alloc_async, .demand = alloc_demand },
	{ "MemAllocManaged", .after = after_alloc },
	{ "MemAllocHost_v2", .after = after_alloc },
	{ "MemHostAlloc", .after = after_alloc },
	{ "MemHostRegister", .after = after_host_register },
	{ "MemHostRegister_v2", .after = after_host_register },
	{ "MemCreate", .demand = create_demand },
	{ "MemMap", .after = after_map },
	{ "MemSetAccess", .after = after_set_access },
	{ "MemFree_v2", .before = before_free },
	{ "MemFreeAsync", .before = before_free },
	{ "IpcCloseMemHandle", .before = before_free },
	{ "MemFreeHost", .before = before_free_host },
	{ "MemHostUnregister", .before = before_free_host },
	{ "MemUnmap", .before = before_unmap },
	{ "LibraryGetGlobal", CALL_OBSERVED, .after = after_get_global },
	{ "LibraryGetManaged", CALL_OBSERVED, .after = after_get_global },
	{ "ModuleGetGlobal_v2", CALL_OBSERVED, .after = after_get_global },
	{ "IpcGetMemHandle", .after = after_export_pointer },
	{ "MemPoolExportPointer", .after = after_export_pointer },
	{ "MemGetHandleForAddressRange", .after = after_export_range },
	{ "PointerSetAttribute", .after = after_set_pointer_attribute },
	{ "IpcOpenMemHandle", .after = after_import_pointer },
	{ "IpcOpenMemHandle_v2", .after = after_import_pointer },
	{ "MemPoolImportPointer", .after = after_import_pointer },
	{ "MemExportToShareableHandle", .after = after_export_handle },
	{ "MemImportFromShareableHandle", .after = after_import_handle },
	{ "CtxEnablePeerAccess", .after = after_peer_access },
	{ "MemPoolSetAccess", .after = after_peer_access },
	{ "MulticastAddDevice", .after = after_peer_access },
	{ "MulticastBindAddr", .after = after_peer_access },
	{ "MulticastBindAddr_v2", .after = after_peer_access },
	{ "MulticastBindMem", .after = after_peer_access },
	{ "MulticastBindMem_v2", .after = after_peer_access },
	{ "GraphAddMemAllocNode", .after = after_graph_alloc },
	{ "GraphAddKernelNode_v2", .after = after_add_kernel_node },
	{ "GraphAddKernelNode", .after = after_add_kernel_node_v1 },
	{ "GraphKernelNodeSetParams_v2", .after = after_set_kernel_node },
	{ "GraphKernelNodeSetParams", .after = after_set_kernel_node_v1 },
	{ "GraphAddNode_v2", .after = after_add_node },
	{ "GraphAddNode", .after = after_add_node_v1 },
	{ "GraphNodeSetParams", .after = after_set_node },
	{ "SurfObjectCreate", .after = after_surface },
	{ "SurfRefSetArray", .after = after_surface },
	{ "GraphicsMapResources", .after = after_external_memory },
	{ "ImportExternalMemory", .after = after_external_memory },
	{ "GLMapBufferObject", .after = after_external_memory },
	{ "GLMapBufferObject_v2", .after = after_external_memory },
	{ "GLMapBufferObjectAsync", .after = after_external_memory },
	{ "GLMapBufferObjectAsync_v2", .after = after_external_memory },
	{ "GraphicsEGLRegisterImage", .after = after_external_memory },
	{ "EGLStreamConsumerAcquireFrame", .after = after_external_memory },
	{ "EGLStreamProducerPresentFrame", .after = after_external_memory },
	{ "StreamCreateForCaptureToCig", .after = after_external_memory },
	{ "MemAdvise", .after = after_migration },
	{ "MemAdvise_v2", .after = after_migration },
	{ "MemPrefetchAsync", .after = after_migration },
	{ "MemPrefetchAsync_v2", .after = after_migration },
	{ "MemAllocHost", .after = after_untracked_memory },
	{ "MemHostAlloc_v2", .after = after_untracked_memory },
	{ "CtxSetFlags", .after = after_set_context_flags },
	{ "GreenCtxCreate", .after = after_green_context },
	{ 0 },
};
