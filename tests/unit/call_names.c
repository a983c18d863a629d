/* The names of traced calls, from the real CUPTI. */
#include "agent/cuda/activity/call_names.h"

#include <criterion/criterion.h>

#include "tests/unit/real_cupti.h"

struct cuda_api api;
static struct call_names names;

static void set_up(void)
{
	void *cupti = library_open(real_cupti());
	const struct library_symbol symbols[] = { LIBRARY_SYMBOL(struct cuda_api,
								 cuptiGetCallbackName, REQUIRED) };

	cr_assert(cupti && !library_bind(cupti, "", symbols, 1, &api));
}

TestSuite(call_names, .init = set_up);

Test(call_names, lose_their_version_and_stream)
{
	const struct call_name *name = call_names_find(
		&names, false, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_ptsz_v7000);

	cr_assert_str_eq(name->text, "cudaStreamSynchronize");
	cr_assert(name->waits);
	cr_assert_str_eq(call_names_find(&names, true, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2)->text,
			 "cuMemAlloc");
}

/* From CUDA 13 on, nvcc turns every <<<>>> into calls that begin with underscores. */
Test(call_names, are_never_empty)
{
	for (CUpti_CallbackId id = 1; id < CUPTI_RUNTIME_TRACE_CBID_SIZE; id++)
		cr_assert_gt(strlen(call_names_find(&names, false, id)->text), strlen("__cuda"));
}
