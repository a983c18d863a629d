/* The driver double's calls that share memory with another device, process or API. Few do work. */
#include "tests/doubles/driver.h"

/* Stands for an allocation of another process. */
#define IMPORTED_BYTES (2UL << 20)

/* Defines a call that tells the subscriber and succeeds. */
#define ACCEPTED(name, signature, ...)      \
	CUresult name signature             \
	{                                   \
		ENTER(name, __VA_ARGS__);   \
		return LEAVE(CUDA_SUCCESS); \
	}

/* clang-format off */
ACCEPTED(cuCtxEnablePeerAccess, (CUcontext peerContext, unsigned Flags), peerContext, Flags)
ACCEPTED(cuMemPoolSetAccess, (CUmemoryPool pool, const CUmemAccessDesc *map, size_t count),
	 pool, map, count)
ACCEPTED(cuMulticastAddDevice, (CUmemGenericAllocationHandle mcHandle, CUdevice dev), mcHandle, dev)
ACCEPTED(cuMulticastBindAddr, (CUmemGenericAllocationHandle mcHandle, size_t mcOffset,
			       CUdeviceptr memptr, size_t size, unsigned long long flags),
	 mcHandle, mcOffset, memptr, size, flags)
ACCEPTED(cuMulticastBindMem, (CUmemGenericAllocationHandle mcHandle, size_t mcOffset,
			      CUmemGenericAllocationHandle memHandle, size_t memOffset, size_t size,
			      unsigned long long flags),
	 mcHandle, mcOffset, memHandle, memOffset, size, flags)
ACCEPTED(cuSurfObjectCreate, (CUsurfObject *pSurfObject, const CUDA_RESOURCE_DESC *pResDesc),
	 pSurfObject, pResDesc)
ACCEPTED(cuSurfRefSetArray, (CUsurfref hSurfRef, CUarray hArray, unsigned Flags),
	 hSurfRef, hArray, Flags)
ACCEPTED(cuGraphicsMapResources, (unsigned count, CUgraphicsResource *resources, CUstream hStream),
	 count, resources, hStream)
ACCEPTED(cuImportExternalMemory, (CUexternalMemory *extMem_out,
				  const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *memHandleDesc),
	 extMem_out, memHandleDesc)
ACCEPTED(cuGraphAddMemAllocNode, (CUgraphNode *phGraphNode, CUgraph hGraph,
				  const CUgraphNode *dependencies, size_t numDependencies,
				  CUDA_MEM_ALLOC_NODE_PARAMS *nodeParams),
	 phGraphNode, hGraph, dependencies, numDependencies, nodeParams)
ACCEPTED(cuGraphAddNode_v2, (CUgraphNode *phGraphNode, CUgraph hGraph,
			     const CUgraphNode *dependencies, const CUgraphEdgeData *dependencyData,
			     size_t numDependencies, CUgraphNodeParams *nodeParams),
	 phGraphNode, hGraph, dependencies, dependencyData, numDependencies, nodeParams)
ACCEPTED(cuGreenCtxCreate, (CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev, unsigned flags),
	 phCtx, desc, dev, flags)
ACCEPTED(cuIpcGetMemHandle, (CUipcMemHandle *pHandle, CUdeviceptr dptr), pHandle, dptr)
ACCEPTED(cuMemPoolExportPointer, (CUmemPoolPtrExportData *shareData_out, CUdeviceptr ptr),
	 shareData_out, ptr)
ACCEPTED(cuMemGetHandleForAddressRange, (void *handle, CUdeviceptr dptr, size_t size,
					 CUmemRangeHandleType handleType, unsigned long long flags),
	 handle, dptr, size, handleType, flags)
ACCEPTED(cuPointerSetAttribute, (const void *value, CUpointer_attribute attribute, CUdeviceptr ptr),
	 value, attribute, ptr)
ACCEPTED(cuMemExportToShareableHandle, (void *shareableHandle, CUmemGenericAllocationHandle handle,
					CUmemAllocationHandleType handleType,
					unsigned long long flags),
	 shareableHandle, handle, handleType, flags)
/* clang-format on */

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
					CUmemAllocationHandleType shHandleType)
{
	ENTER(cuMemImportFromShareableHandle, handle, osHandle, shHandleType);
	*handle = memory_new_handle();
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
	ENTER(cuIpcOpenMemHandle_v2, pdptr, handle, Flags);
	*pdptr = memory_allocate_unseen(IMPORTED_BYTES);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool,
				CUmemPoolPtrExportData *shareData)
{
	ENTER(cuMemPoolImportPointer, ptr_out, pool, shareData);
	*ptr_out = memory_allocate_unseen(IMPORTED_BYTES);
	return LEAVE(CUDA_SUCCESS);
}
