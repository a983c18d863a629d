#include "agent/cuda/intercept/memory_calls.h"

#include "agent/base/mappings.h"
#include "agent/cuda/program/program.h"
#include "proto/replay_mode.h"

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
static void after_alloc(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemAlloc_v2_params *parameters = call->functionParams;

	memory_add_allocation(&program->memory, *parameters->dptr, parameters->bytesize,
			      call->context, false);
}

static void after_alloc_pitch(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemAllocPitch_v2_params *parameters = call->functionParams;

	memory_add_allocation(&program->memory, *parameters->dptr,
			      *parameters->pPitch * parameters->Height, call->context, false);
}

/* Its globals and its use of the heap matter to later windows, although it is not replayed. */
static void notice_node(struct program *program, const CUpti_CallbackData *call,
			CUfunction function, CUkernel kernel)
{
	if (call->context && (function || kernel))
		kernel_notice(program, call->context, function ? function : (CUfunction)kernel);
}

static void after_add_kernel_node(struct program *program, const CUpti_CallbackData *call)
{
	const cuGraphAddKernelNode_v2_params *parameters = call->functionParams;

	notice_node(program, call, parameters->nodeParams->func, parameters->nodeParams->kern);
}

static void after_add_kernel_node_v1(struct program *program, const CUpti_CallbackData *call)
{
	const cuGraphAddKernelNode_params *parameters = call->functionParams;

	notice_node(program, call, parameters->nodeParams->func, NULL);
}

static void after_set_kernel_node(struct program *program, const CUpti_CallbackData *call)
{
	const cuGraphKernelNodeSetParams_v2_params *parameters = call->functionParams;

	notice_node(program, call, parameters->nodeParams->func, parameters->nodeParams->kern);
}

static void after_set_kernel_node_v1(struct program *program, const CUpti_CallbackData *call)
{
	const cuGraphKernelNodeSetParams_params *parameters = call->functionParams;

	notice_node(program, call, parameters->nodeParams->func, NULL);
}

static void notice_any_node(struct program *program, const CUpti_CallbackData *call,
			    const CUgraphNodeParams *node)
{
	if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
		memory_forbid_replay(&program->memory, REASON_GRAPH_MEMORY);
	else if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
		notice_node(program, call, node->kernel.func, node->kernel.kern);
}

static void after_add_node(struct program *program, const CUpti_CallbackData *call)
{
	notice_any_node(program, call,
			((const cuGraphAddNode_v2_params *)call->functionParams)->nodeParams);
}

static void after_add_node_v1(struct program *program, const CUpti_CallbackData *call)
{
	notice_any_node(program, call,
			((const cuGraphAddNode_params *)call->functionParams)->nodeParams);
}

static void after_set_node(struct program *program, const CUpti_CallbackData *call)
{
	notice_any_node(program, call,
			((const cuGraphNodeSetParams_params *)call->functionParams)->nodeParams);
}

static void after_alloc_async(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemAlloc_v2_params *parameters = call->functionParams;

	if (program->capture_count)
		memory_forbid_replay(&program->memory, REASON_GRAPH_MEMORY);
	else
		memory_add_allocation(&program->memory, *parameters->dptr, parameters->bytesize,
				      NULL, false);
}

/* On entry, because by the exit another thread may have been given the same address. */
static void before_free(struct program *program, const CUpti_CallbackData *call)
{
	CUdeviceptr address = ((const cuMemFree_v2_params *)call->functionParams)->dptr;
	const struct region *region = memory_find(&program->memory, address);

	if (region && region->start == address && !region->is_global && !region->handle)
		memory_remove(&program->memory, address, 1);
}

static void before_free_host(struct program *program, const CUpti_CallbackData *call)
{
	CUdeviceptr host = (CUdeviceptr)((const cuMemFreeHost_params *)call->functionParams)->p;
	CUdeviceptr address = host;

	api.cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, host);

	const struct region *region = memory_find(&program->memory, address);
	if (region && region->kind == REGION_PINNED && region->start == address)
		memory_remove(&program->memory, address, 1);
}

/* The driver's three ways to ask for a global all begin with these two parameters. */
static void after_get_global(struct program *program, const CUpti_CallbackData *call)
{
	const cuModuleGetGlobal_v2_params *parameters = call->functionParams;
	CUdeviceptr start;
	size_t size;

	if (parameters->dptr && !api.cuMemGetAddressRange(&start, &size, *parameters->dptr))
		memory_add_allocation(&program->memory, start, size, call->context, true);
}

static void share_range(struct memory_map *map, CUdeviceptr start, size_t size)
{
	struct region *regions = map->regions.items;

	for (struct region *region = regions; region < regions + map->regions.count; region++) {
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

static void after_host_register(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemHostRegister_v2_params *parameters = call->functionParams;
	CUdeviceptr host = (CUdeviceptr)parameters->p;
	CUdeviceptr address;

	/* Even reading another device's registers has effects. */
	if (parameters->Flags & CU_MEMHOSTREGISTER_IOMEMORY) {
		memory_forbid_replay(&program->memory, REASON_IO_MEMORY);
		return;
	}
	memory_add_allocation(&program->memory, host, parameters->bytesize, call->context, false);
	if (!mappings_visit(spares_range,
			    &(struct region){ .start = host, .size = parameters->bytesize }) &&
	    !api.cuPointerGetAttribute(&address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, host))
		share_range(&program->memory, address, 1);
}

static void after_export_pointer(struct program *program, const CUpti_CallbackData *call)
{
	/* cuMemPoolExportPointer() has the same two parameters. */
	share_range(&program->memory,
		    ((const cuIpcGetMemHandle_params *)call->functionParams)->dptr, 1);
}

static void after_export_range(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemGetHandleForAddressRange_params *parameters = call->functionParams;

	share_range(&program->memory, parameters->dptr, parameters->size);
}

/* The one attribute that can be set is how memory is made ready for a network card. */
static void after_set_pointer_attribute(struct program *program, const CUpti_CallbackData *call)
{
	share_range(&program->memory,
		    ((const cuPointerSetAttribute_params *)call->functionParams)->ptr, 1);
}

static void after_import_pointer(struct program *program, const CUpti_CallbackData *call)
{
	struct region region = { .kind = REGION_SHARED, .context = call->context };
	CUdeviceptr address = **(CUdeviceptr *const *)call->functionParams;

	if (api.cuMemGetAddressRange(&region.start, &region.size, address) ||
	    api.cuCtxGetDevice(&region.device))
		memory_forbid_replay(&program->memory, REASON_IMPORTED_MEMORY);
	else
		memory_add(&program->memory, region);
}

static bool is_shared_handle(const struct memory_map *map, CUmemGenericAllocationHandle handle)
{
	for (size_t i = 0; i < map->shared_handles.count; i++)
		if (map->shared_handles.items[i] == handle)
			return true;
	return false;
}

static void share_handle(struct memory_map *map, CUmemGenericAllocationHandle handle)
{
	const struct region *regions = map->regions.items;

	if (!is_shared_handle(map, handle) && !vector_push(&map->shared_handles, handle))
		memory_forbid_replay(map, REASON_NO_MEMORY_TO_REPLAY);
	for (size_t i = 0; i < map->regions.count; i++)
		if (regions[i].handle == handle)
			share_range(map, regions[i].start, 1);
}

static void after_export_handle(struct program *program, const CUpti_CallbackData *call)
{
	share_handle(&program->memory,
		     ((const cuMemExportToShareableHandle_params *)call->functionParams)->handle);
}

static void after_import_handle(struct program *program, const CUpti_CallbackData *call)
{
	share_handle(
		&program->memory,
		*((const cuMemImportFromShareableHandle_params *)call->functionParams)->handle);
}

static void after_map(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemMap_params *parameters = call->functionParams;

	memory_add(&program->memory, (struct region){ .start = parameters->ptr,
						      .size = parameters->size,
						      .kind = REGION_READ_ONLY,
						      .handle = parameters->handle });
}

static void before_unmap(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemUnmap_params *parameters = call->functionParams;

	memory_remove(&program->memory, parameters->ptr, parameters->size);
}

static void grant_access(struct memory_map *map, struct region *region,
			 const CUmemAccessDesc *access)
{
	bool is_writable = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
	unsigned type = 0;
	int owner = -1;

	api.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, region->start);
	api.cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, region->start);
	if (access->location.type != CU_MEM_LOCATION_TYPE_DEVICE || access->location.id != owner ||
	    type != CU_MEMORYTYPE_DEVICE) {
		if (access->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
			memory_forbid_replay(map, REASON_MAPPED_ACROSS);
		return;
	}
	region->device = owner;
	region->kind = !is_writable ? REGION_READ_ONLY
		       : region->is_exported || is_shared_handle(map, region->handle)
			       ? REGION_SHARED
			       : REGION_PRIVATE;
}

static void after_set_access(struct program *program, const CUpti_CallbackData *call)
{
	const cuMemSetAccess_params *parameters = call->functionParams;
	CUdeviceptr address = parameters->ptr;
	struct region *region;

	while (address < parameters->ptr + parameters->size &&
	       (region = memory_find(&program->memory, address))) {
		for (size_t i = 0; i < parameters->count; i++)
			grant_access(&program->memory, region, &parameters->desc[i]);
		address = region->start + region->size;
	}
}

/* It is the form of the pointer attribute that covers every allocation. */
static void after_set_context_flags(struct program *program, const CUpti_CallbackData *call)
{
	if (((const cuCtxSetFlags_params *)call->functionParams)->flags & CU_CTX_SYNC_MEMOPS)
		memory_forbid_replay(&program->memory, REASON_NETWORK_MEMORY);
}

/* Pages that have moved to the GPU escape the counter of accesses to the host. */
static void after_migration(struct program *program, const CUpti_CallbackData *call)
{
	/* Every call that prefetches or advises on one range begins with its address. */
	if (api.cuPointerGetAttribute(&(unsigned){ 0 }, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
				      *(const CUdeviceptr *)call->functionParams))
		memory_forbid_replay(&program->memory, REASON_MIGRATED_MEMORY);
}

static void after_green_context(struct program *program, const CUpti_CallbackData *call)
{
	(void)call;
	program->has_green_contexts = true;
}

/* That is how libraries start their runtime. */
static bool frees_nothing(struct program *program, const CUpti_CallbackData *call)
{
	(void)program;
	return !((const cuMemFree_v2_params *)call->functionParams)->dptr;
}

/* A window that cannot watch the new pinned memory closes at its next work, which a range cannot.
 */
static bool is_outside_ranges(struct program *program, const CUpti_CallbackData *call)
{
	(void)call;
	return !replay_mode_measures_ranges(program->settings->replay_mode);
}

const struct call_rule memory_call_rules[] = {
	{ "MemAlloc_v2", CALL_ALLOCATE, .after = after_alloc, .demand = alloc_demand },
	{ "MemAllocPitch_v2", CALL_ALLOCATE, .after = after_alloc_pitch, .demand = pitch_demand },
	{ "MemAllocAsync", .after = after_alloc_async, .demand = alloc_demand },
	{ "MemAllocFromPoolAsync", .after = after_alloc_async, .demand = alloc_demand },
	{ "MemAllocManaged", .after = after_alloc },
	{ "MemAllocHost_v2", .after = after_alloc, .is_harmless = is_outside_ranges },
	{ "MemHostAlloc", .after = after_alloc, .is_harmless = is_outside_ranges },
	{ "MemHostRegister", .after = after_host_register },
	{ "MemHostRegister_v2", .after = after_host_register },
	{ "MemCreate", .demand = create_demand },
	{ "MemMap", .after = after_map },
	{ "MemSetAccess", .after = after_set_access },
	{ "MemFree_v2", .before = before_free, .is_harmless = frees_nothing },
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
	{ "CtxEnablePeerAccess", .forbids_replay = REASON_PEER_ACCESS },
	{ "MemPoolSetAccess", .forbids_replay = REASON_PEER_ACCESS },
	{ "MulticastAddDevice", .forbids_replay = REASON_PEER_ACCESS },
	{ "MulticastBindAddr", .forbids_replay = REASON_PEER_ACCESS },
	{ "MulticastBindAddr_v2", .forbids_replay = REASON_PEER_ACCESS },
	{ "MulticastBindMem", .forbids_replay = REASON_PEER_ACCESS },
	{ "MulticastBindMem_v2", .forbids_replay = REASON_PEER_ACCESS },
	{ "GraphAddMemAllocNode", .forbids_replay = REASON_GRAPH_MEMORY },
	{ "GraphAddKernelNode_v2", .after = after_add_kernel_node },
	{ "GraphAddKernelNode", .after = after_add_kernel_node_v1 },
	{ "GraphKernelNodeSetParams_v2", .after = after_set_kernel_node },
	{ "GraphKernelNodeSetParams", .after = after_set_kernel_node_v1 },
	{ "GraphAddNode_v2", .after = after_add_node },
	{ "GraphAddNode", .after = after_add_node_v1 },
	{ "GraphNodeSetParams", .after = after_set_node },
	{ "SurfObjectCreate", .forbids_replay = REASON_SURFACES },
	{ "SurfRefSetArray", .forbids_replay = REASON_SURFACES },
	{ "GraphicsMapResources", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "ImportExternalMemory", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "GLMapBufferObject", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "GLMapBufferObject_v2", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "GLMapBufferObjectAsync", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "GLMapBufferObjectAsync_v2", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "GraphicsEGLRegisterImage", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "EGLStreamConsumerAcquireFrame", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "EGLStreamProducerPresentFrame", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "StreamCreateForCaptureToCig", .forbids_replay = REASON_EXTERNAL_MEMORY },
	{ "MemAdvise", .after = after_migration },
	{ "MemAdvise_v2", .after = after_migration },
	{ "MemPrefetchAsync", .after = after_migration },
	{ "MemPrefetchAsync_v2", .after = after_migration },
	{ "MemAllocHost", .forbids_replay = REASON_UNTRACKED_MEMORY },
	{ "MemHostAlloc_v2", .forbids_replay = REASON_UNTRACKED_MEMORY },
	{ "CtxSetFlags", .after = after_set_context_flags },
	{ "GreenCtxCreate", .after = after_green_context },
	{ 0 },
};
