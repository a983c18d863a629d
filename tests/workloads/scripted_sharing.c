/* cuSurfRefSetArray() is deprecated. */
#define CUDA_ENABLE_DEPRECATED

#include "tests/workloads/scripted_sharing.h"

#include <stdbool.h>
#include <string.h>

#define OTHER_DEVICE 1

static const CUmemAllocationHandleType descriptor_type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

static CUmemAccessDesc access_for(int device)
{
	return (CUmemAccessDesc){ { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device },
				  CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
}

static CUresult call(const char *name, CUdeviceptr address, size_t bytes)
{
	const CUmemAccessDesc peer = access_for(OTHER_DEVICE);

	if (!strcmp(name, "CtxEnablePeerAccess"))
		return cuCtxEnablePeerAccess(NULL, 0);
	if (!strcmp(name, "MemPoolSetAccess"))
		return cuMemPoolSetAccess(NULL, &peer, 1);
	if (!strcmp(name, "MemSetAccess"))
		return cuMemSetAccess(address, bytes, &peer, 1);
	if (!strcmp(name, "MulticastAddDevice"))
		return cuMulticastAddDevice(0, 0);
	if (!strcmp(name, "MulticastBindAddr"))
		return cuMulticastBindAddr(0, 0, address, bytes, 0);
	if (!strcmp(name, "MulticastBindMem"))
		return cuMulticastBindMem(0, 0, 0, 0, bytes, 0);
	if (!strcmp(name, "SurfObjectCreate"))
		return cuSurfObjectCreate(&(CUsurfObject){ 0 }, &(CUDA_RESOURCE_DESC){ 0 });
	if (!strcmp(name, "SurfRefSetArray"))
		return cuSurfRefSetArray(NULL, NULL, 0);
	if (!strcmp(name, "GraphicsMapResources"))
		return cuGraphicsMapResources(1, &(CUgraphicsResource){ 0 }, NULL);
	if (!strcmp(name, "ImportExternalMemory"))
		return cuImportExternalMemory(&(CUexternalMemory){ 0 },
					      &(CUDA_EXTERNAL_MEMORY_HANDLE_DESC){ 0 });
	if (!strcmp(name, "MemHostRegister"))
		return cuMemHostRegister(script_fresh_pages(bytes), bytes,
					 CU_MEMHOSTREGISTER_IOMEMORY);
	if (!strcmp(name, "GraphAddMemAllocNode"))
		return cuGraphAddMemAllocNode(&(CUgraphNode){ 0 }, NULL, NULL, 0,
					      &(CUDA_MEM_ALLOC_NODE_PARAMS){ .bytesize = bytes });
	if (!strcmp(name, "GraphAddNode"))
		return cuGraphAddNode_v2(
			&(CUgraphNode){ 0 }, NULL, NULL, NULL, 0,
			&(CUgraphNodeParams){ .type = CU_GRAPH_NODE_TYPE_MEM_ALLOC });
	if (!strcmp(name, "GreenCtxCreate"))
		return cuGreenCtxCreate(&(CUgreenCtx){ 0 }, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM);
	if (!strcmp(name, "IpcGetMemHandle"))
		return cuIpcGetMemHandle(&(CUipcMemHandle){ 0 }, address);
	if (!strcmp(name, "MemPoolExportPointer"))
		return cuMemPoolExportPointer(&(CUmemPoolPtrExportData){ 0 }, address);
	if (!strcmp(name, "MemGetHandleForAddressRange"))
		return cuMemGetHandleForAddressRange(&(int){ 0 }, address, bytes,
						     CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
	if (!strcmp(name, "PointerSetAttribute"))
		return cuPointerSetAttribute(&(int){ 1 }, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
					     address);
	return CUDA_ERROR_NOT_FOUND;
}

void sharing_call(const char *name, CUdeviceptr address, size_t bytes)
{
	check(name, call(name, address, bytes));
}

static CUdeviceptr map(CUmemGenericAllocationHandle handle, size_t bytes)
{
	const CUmemAccessDesc access = access_for(0);
	CUdeviceptr address;

	CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
	CHECK(cuMemMap(address, bytes, 0, handle, 0));
	CHECK(cuMemSetAccess(address, bytes, &access, 1));
	return address;
}

static CUdeviceptr map_and_export(size_t bytes, bool exports_first)
{
	CUmemGenericAllocationHandle handle;

	CHECK(cuMemCreate(&handle, bytes, &(CUmemAllocationProp){ 0 }, 0));

	CUdeviceptr address = exports_first ? 0 : map(handle, bytes);
	CHECK(cuMemExportToShareableHandle(&(int){ 0 }, handle, descriptor_type, 0));
	return exports_first ? map(handle, bytes) : address;
}

CUdeviceptr sharing_obtain(const char *name, size_t bytes)
{
	CUmemGenericAllocationHandle handle;
	CUdeviceptr address = 0;

	if (!strcmp(name, "IpcOpenMemHandle")) {
		CHECK(cuIpcOpenMemHandle(&address, (CUipcMemHandle){ 0 }, 0));
	} else if (!strcmp(name, "MemPoolImportPointer")) {
		CHECK(cuMemPoolImportPointer(&address, NULL, &(CUmemPoolPtrExportData){ 0 }));
	} else if (!strcmp(name, "MemImportFromShareableHandle")) {
		CHECK(cuMemImportFromShareableHandle(&handle, NULL, descriptor_type));
		address = map(handle, bytes);
	} else if (!strcmp(name, "MemExportToShareableHandle")) {
		address = map_and_export(bytes, false);
	} else if (!strcmp(name, "MemExportToShareableHandle-first")) {
		address = map_and_export(bytes, true);
	} else if (!strcmp(name, "MemAddressReserve")) {
		/* The double backs a reservation with memory, of which no other call has told. */
		CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
	}
	return address;
}
