/* The least that tracing through CUPTI costs. FLOOR_KERNELS leaves out all but the kernels. */
#include <cupti.h>
#include <stdlib.h>

#define BUFFER_BYTES (4 << 20)

int InitializeInjection(void);

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = malloc(BUFFER_BYTES);
	*size = BUFFER_BYTES;
	*most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
				 size_t used)
{
	(void)context, (void)stream, (void)size;
	for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);)
		continue;
	free(buffer);
}

int InitializeInjection(void)
{
	if (cuptiActivityRegisterCallbacks(give_buffer, take_buffer) ||
	    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
		abort();
	if (!getenv("FLOOR_KERNELS") && (cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME) ||
					 cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER)))
		abort();
	return 1;
}
