/*
 * The driver double's memory.
 *
 * DOUBLE_MEMORY_MIB  how much the device has
 * DOUBLE_PINNED_MIB  how much the host lets it pin
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/doubles/driver_queue.h"

#define BLOCKS_MAX 1024

enum block_kind {
	BLOCK_DEVICE,
	BLOCK_PINNED,
	BLOCK_MANAGED
};

static struct block {
	CUdeviceptr start;
	size_t size;
	enum block_kind kind;
	/* The pages are the program's own. */
	bool is_registered;
	/* NULL if it outlives every context. */
	CUcontext context;
} blocks[BLOCKS_MAX];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* On the device, and pinned. */
static size_t used_bytes[2];

static size_t total_bytes(bool is_pinned)
{
	const char *setting = getenv(is_pinned ? "DOUBLE_PINNED_MIB" : "DOUBLE_MEMORY_MIB");

	return (setting ? strtoul(setting, NULL, 10) : 1024) << 20;
}

static CUresult add(CUdeviceptr *address, struct block new)
{
	bool is_pinned = new.kind == BLOCK_PINNED;
	struct block *block = blocks;
	CUresult result = CUDA_ERROR_OUT_OF_MEMORY;

	pthread_mutex_lock(&lock);
	while (block < blocks + BLOCKS_MAX && block->size)
		block++;

	bool has_room = block < blocks + BLOCKS_MAX &&
			used_bytes[is_pinned] + new.size <= total_bytes(is_pinned);
	if (has_room && !new.is_registered)
		new.start = (CUdeviceptr)mmap(NULL, new.size, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (has_room && new.start != (CUdeviceptr)MAP_FAILED) {
		*block = new;
		*address = new.start;
		used_bytes[is_pinned] += new.size;
		result = CUDA_SUCCESS;
	}
	pthread_mutex_unlock(&lock);
	return result;
}

static CUresult allocate(CUdeviceptr *address, size_t size, enum block_kind kind)
{
	if (context_status())
		return context_status();
	return add(address,
		   (struct block){ .size = size, .kind = kind, .context = context_current() });
}

static struct block *find(CUdeviceptr address)
{
	for (struct block *block = blocks; block < blocks + BLOCKS_MAX; block++)
		if (address - block->start < block->size)
			return block;
	return NULL;
}

/* The pages stay reserved, so that any later use of them crashes. */
static CUresult release(CUdeviceptr address)
{
	pthread_mutex_lock(&lock);
	struct block *block = find(address);
	if (block) {
		if (!block->is_registered)
			(void)!mmap((void *)block->start, block->size, PROT_NONE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
		used_bytes[block->kind == BLOCK_PINNED] -= block->size;
		block->size = 0;
	}
	pthread_mutex_unlock(&lock);
	return block ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Freeing waits for all work of the context that owns the memory. */
static CUresult release_when_idle(CUdeviceptr address)
{
	const struct block *block = find(address);

	if (block)
		queue_wait_for_context(block->context);
	return release(address);
}

bool memory_is_pinned(CUdeviceptr address)
{
	const struct block *block = find(address);

	return block && block->kind == BLOCK_PINNED;
}

void memory_release_all(CUcontext context)
{
	for (size_t i = 0; i < BLOCKS_MAX; i++)
		if (blocks[i].size && blocks[i].context == context)
			release(blocks[i].start);
}

CUdeviceptr memory_allocate_unseen(size_t size)
{
	CUdeviceptr address = 0;

	allocate(&address, size, BLOCK_DEVICE);
	return address;
}

void memory_free_unseen(CUdeviceptr address)
{
	release(address);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
	ENTER(cuMemAlloc_v2, dptr, bytesize);
	return LEAVE(allocate(dptr, bytesize, BLOCK_DEVICE));
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
	ENTER(cuMemAllocAsync, dptr, bytesize, hStream);
	return LEAVE(allocate(dptr, bytesize, BLOCK_DEVICE));
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned flags)
{
	ENTER(cuMemAllocManaged, dptr, bytesize, flags);
	return LEAVE(allocate(dptr, bytesize, BLOCK_MANAGED));
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
	ENTER(cuMemHostAlloc, pp, bytesize, Flags);
	return LEAVE(allocate((CUdeviceptr *)pp, bytesize, BLOCK_PINNED));
}

CUresult cuMemFreeHost(void *p)
{
	ENTER(cuMemFreeHost, p);
	return LEAVE(release_when_idle((CUdeviceptr)p));
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
	CUdeviceptr address = 0;

	ENTER(cuMemHostRegister_v2, p, bytesize, Flags);
	if (find((CUdeviceptr)p))
		return LEAVE(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
	return LEAVE(add(&address, (struct block){ (CUdeviceptr)p, bytesize, BLOCK_PINNED, true,
						   context_current() }));
}

CUresult cuMemHostUnregister(void *p)
{
	ENTER(cuMemHostUnregister, p);
	return LEAVE(release_when_idle((CUdeviceptr)p));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
	(void)Flags;
	*pdptr = (CUdeviceptr)p;
	return memory_is_pinned(*pdptr) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr devPtr, size_t count, CUmemLocation location,
			       unsigned flags, CUstream hStream)
{
	ENTER(cuMemPrefetchAsync_v2, devPtr, count, location, flags, hStream);
	return LEAVE(context_status());
}

CUresult cuMemFree(CUdeviceptr dptr)
{
	ENTER(cuMemFree_v2, dptr);
	return LEAVE(dptr ? release_when_idle(dptr) : CUDA_SUCCESS);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
			     unsigned long long flags)
{
	(void)alignment, (void)addr, (void)flags;
	return add(ptr, (struct block){ .size = size });
}

CUmemGenericAllocationHandle memory_new_handle(void)
{
	static _Atomic CUmemGenericAllocationHandle last;

	return ++last;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
		     const CUmemAllocationProp *prop, unsigned long long flags)
{
	ENTER(cuMemCreate, handle, size, prop, flags);
	*handle = memory_new_handle();
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
		  unsigned long long flags)
{
	ENTER(cuMemMap, ptr, size, offset, handle, flags);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
	ENTER(cuMemSetAccess, ptr, size, desc, count);
	return LEAVE(CUDA_SUCCESS);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
	*total = total_bytes(false);
	*free = *total - used_bytes[false];
	return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
	const struct block *block = find(dptr);

	if (!block)
		return CUDA_ERROR_NOT_FOUND;
	*pbase = block->start;
	*psize = block->size;
	return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
	const struct block *block = find(ptr);

	if (!block)
		return CUDA_ERROR_INVALID_VALUE;
	if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
		*(unsigned *)data =
			block->kind == BLOCK_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
	else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
		*(unsigned *)data = block->kind == BLOCK_MANAGED;
	else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
		*(int *)data = 0;
	else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
		*(size_t *)data = block->size;
	else
		*(CUdeviceptr *)data =
			attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER ? ptr : block->start;
	return CUDA_SUCCESS;
}

/* Ordinary host memory is read at once, and writing to it waits for the stream. */
static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	struct work work = { .copy = { (void *)to, (void *)from, size, !find(from) } };

	if (context_status())
		return context_status();
	if (is_made_to_fail("copy"))
		return CUDA_ERROR_UNKNOWN;
	if (work.copy.is_staged)
		work.copy.from = memcpy(malloc(size), (void *)from, size);

	CUresult result = queue_add(stream, work);
	return result || find(to) ? result : queue_wait_for_stream(stream);
}

/* From ordinary host memory, the data may still be on its way when this returns. */
CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
	ENTER(cuMemcpyHtoD_v2, dstDevice, srcHost, ByteCount);
	queue_wait_for_stream(NULL);

	CUresult result = copy(dstDevice, (CUdeviceptr)srcHost, ByteCount, NULL);
	return LEAVE(result || !find((CUdeviceptr)srcHost) ? result : queue_wait_for_stream(NULL));
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
	ENTER(cuMemcpyDtoH_v2, dstHost, srcDevice, ByteCount);
	CUresult result = copy((CUdeviceptr)dstHost, srcDevice, ByteCount, NULL);
	return LEAVE(result ? result : queue_wait_for_stream(NULL));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
			   CUstream hStream)
{
	ENTER(cuMemcpyDtoDAsync_v2, dstDevice, srcDevice, ByteCount, hStream);
	return LEAVE(find(srcDevice) ? copy(dstDevice, srcDevice, ByteCount, hStream)
				     : CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
	ENTER(cuMemcpyAsync, dst, src, ByteCount, hStream);
	return LEAVE(copy(dst, src, ByteCount, hStream));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
			   CUstream hStream)
{
	return cuMemcpyAsync(dstDevice, (CUdeviceptr)srcHost, ByteCount, hStream);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
	return cuMemcpyAsync((CUdeviceptr)dstHost, srcDevice, ByteCount, hStream);
}

static CUresult fill(CUdeviceptr to, unsigned value, unsigned width, size_t count, CUstream stream)
{
	const struct node node = { CU_GRAPH_NODE_TYPE_MEMSET,
				   .fill = { to, 0, value, width, count, 1 } };

	return graph_capture(stream, node) ? CUDA_SUCCESS
					   : queue_add(stream, (struct work){ .node = node });
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
	return fill(dstDevice, uc, sizeof(uc), N, hStream);
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream)
{
	return fill(dstDevice, us, sizeof(us), N, hStream);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream)
{
	ENTER(cuMemsetD32Async, dstDevice, ui, N, hStream);
	return LEAVE(fill(dstDevice, ui, sizeof(ui), N, hStream));
}
