#include "agent/cuda/kernels/byte_restore.h"

#define BLOCKS 1024
#define THREADS_PER_BLOCK 256

/* clang-format off */
static const char kernel_source[] =
	".version 6.3\n"
	".target sm_70\n"
	".address_size 64\n"
	".visible .entry acu_restore_bytes(.param .u64 address)\n"
	"{\n"
	".reg .u32 %r, %s, %was, %became, %is, %wanted;\n"
	".reg .u64 %job, %live, %before, %after, %now, %target, %size, %strayed, %at, %t;\n"
	".reg .pred %p, %own, %moved;\n"
	"ld.param.u64 %job, [address];\n"
	"ld.global.v2.u64 {%live, %before}, [%job];\n"
	"ld.global.v2.u64 {%after, %now}, [%job+16];\n"
	"ld.global.v2.u64 {%target, %size}, [%job+32];\n"
	"ld.global.u64 %strayed, [%job+48];\n"
	"mov.u32 %r, %ctaid.x;\n"
	"mov.u32 %s, %tid.x;\n"
	"mad.lo.u32 %r, %r, " STRINGIFY(THREADS_PER_BLOCK) ", %s;\n"
	"cvt.u64.u32 %at, %r;\n"
	"BYTE:\n"
	"setp.ge.u64 %p, %at, %size;\n"
	"@%p ret;\n"
	"add.u64 %t, %before, %at;\n"
	"ld.global.u8 %was, [%t];\n"
	"add.u64 %t, %after, %at;\n"
	"ld.global.u8 %became, [%t];\n"
	"add.u64 %t, %now, %at;\n"
	"ld.global.u8 %is, [%t];\n"
	"setp.ne.u32 %own, %was, %became;\n"
	"setp.ne.u32 %moved, %is, %became;\n"
	"setp.ne.u64 %p, %target, 0;\n"
	"@%p bra PATCH;\n"
	"and.pred %p, %own, %moved;\n"
	"@!%p bra NEXT;\n"
	"st.global.u64 [%job+48], 1;\n"
	"ret;\n"
	"PATCH:\n"
	"setp.ne.or.u64 %own, %strayed, 0, %own;\n"
	"@%own bra WRITE;\n"
	"add.u64 %t, %before, %at;\n"
	"@%moved st.global.u8 [%t], %is;\n"
	"add.u64 %t, %after, %at;\n"
	"@%moved st.global.u8 [%t], %is;\n"
	"bra NEXT;\n"
	"WRITE:\n"
	"add.u64 %t, %target, %at;\n"
	"ld.global.u8 %wanted, [%t];\n"
	"setp.ne.u32 %p, %wanted, %is;\n"
	"add.u64 %t, %live, %at;\n"
	"@%p st.global.u8 [%t], %wanted;\n"
	"NEXT:\n"
	"add.u64 %at, %at, " STRINGIFY(THREADS_PER_BLOCK) " * " STRINGIFY(BLOCKS) ";\n"
	"bra BYTE;\n"
	"}\n";
/* clang-format on */

_Static_assert(offsetof(struct byte_restore_job, has_strayed) == 48,
	       "the kernel knows these offsets");

bool byte_restore_run(struct context *context, struct byte_restore_job *job)
{
	const CUlaunchConfig shape = {
		BLOCKS, 1, 1, THREADS_PER_BLOCK, 1, 1, .hStream = context->stream
	};

	if (!context->byte_restore_kernel)
		context->byte_restore_kernel =
			context_load_kernel(kernel_source, "acu_restore_bytes");
	return context->byte_restore_kernel &&
	       !api.cuMemcpyHtoDAsync(context->job, job, sizeof(*job), context->stream) &&
	       !api.cuLaunchKernelEx(&shape, context->byte_restore_kernel,
				     (void *[]){ &context->job }, NULL) &&
	       !api.cuMemcpyDtoHAsync(job, context->job, sizeof(*job), context->stream) &&
	       !api.cuStreamSynchronize(context->stream);
}
