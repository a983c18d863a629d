#include "agent/cuda/kernels/hash.h"

#include "agent/cuda/program/program.h"

#define JOB_ROOM_BYTES 256
#define BLOCKS_PER_JOB 32
#define THREADS_PER_BLOCK 256

/* Adds a one-to-one scramble of a word and its offset to %sum. */
#define MIX(word)                                                   \
	"mad.lo.u64 " word ", %at, 0x9e3779b97f4a7c15, " word ";\n" \
	"shr.u64 %t, " word ", 32;\n"                               \
	"xor.b64 " word ", " word ", %t;\n"                         \
	"mul.lo.u64 " word ", " word ", 0xd6e8feb86659fd93;\n"      \
	"shr.u64 %t, " word ", 32;\n"                               \
	"xor.b64 " word ", " word ", %t;\n"                         \
	"mul.lo.u64 " word ", " word ", 0xd6e8feb86659fd93;\n"      \
	"shr.u64 %t, " word ", 32;\n"                               \
	"xor.b64 " word ", " word ", %t;\n"                         \
	"add.u64 %sum, %sum, " word ";\n"

/* PTX, so that the build needs no nvcc. blockIdx.x picks the job; the rest of the grid shares it.
 */
/* clang-format off */
static const char kernel_source[] =
	".version 6.3\n"
	".target sm_70\n"
	".address_size 64\n"
	".visible .entry acu_hash(.param .u64 table)\n"
	"{\n"
	".reg .u32 %r, %s, %lo, %hi;\n"
	".reg .u64 %job, %from, %size, %wide, %thread, %threads, %at, %a, %b, %t, %sum;\n"
	".reg .pred %p;\n"
	"ld.param.u64 %job, [table];\n"
	"mov.u32 %r, %ctaid.x;\n"
	"mad.wide.u32 %job, %r, 24, %job;\n"
	"ld.global.u64 %from, [%job];\n"
	"ld.global.u64 %size, [%job+8];\n"
	"mov.u32 %r, %ctaid.y;\n"
	"mov.u32 %s, %tid.x;\n"
	"mad.lo.u32 %r, %r, " STRINGIFY(THREADS_PER_BLOCK) ", %s;\n"
	"cvt.u64.u32 %thread, %r;\n"
	"mov.u64 %threads, " STRINGIFY(THREADS_PER_BLOCK) " * " STRINGIFY(BLOCKS_PER_JOB) ";\n"
	"mov.u64 %sum, 0;\n"
	/* The first %wide bytes go 16 at a time. */
	"and.b64 %t, %from, 15;\n"
	"setp.eq.u64 %p, %t, 0;\n"
	"and.b64 %wide, %size, -16;\n"
	"selp.u64 %wide, %wide, 0, %p;\n"
	"shl.b64 %at, %thread, 4;\n"
	"WIDE:\n"
	"setp.ge.u64 %p, %at, %wide;\n"
	"@%p bra TAIL;\n"
	"add.u64 %t, %from, %at;\n"
	"ld.global.v2.u64 {%a, %b}, [%t];\n"
	MIX("%a")
	"add.u64 %at, %at, 8;\n"
	MIX("%b")
	"sub.u64 %at, %at, 8;\n"
	"mad.lo.u64 %at, %threads, 16, %at;\n"
	"bra WIDE;\n"
	"TAIL:\n"
	"add.u64 %at, %wide, %thread;\n"
	"BYTE:\n"
	"setp.ge.u64 %p, %at, %size;\n"
	"@%p bra REDUCE;\n"
	"add.u64 %t, %from, %at;\n"
	"ld.global.u8 %a, [%t];\n"
	MIX("%a")
	"add.u64 %at, %at, %threads;\n"
	"bra BYTE;\n"
	"REDUCE:\n"
	"mov.u32 %r, 16;\n"
	"FOLD:\n"
	"mov.b64 {%lo, %hi}, %sum;\n"
	"shfl.sync.bfly.b32 %lo, %lo, %r, 31, -1;\n"
	"shfl.sync.bfly.b32 %hi, %hi, %r, 31, -1;\n"
	"mov.b64 %t, {%lo, %hi};\n"
	"add.u64 %sum, %sum, %t;\n"
	"shr.u32 %r, %r, 1;\n"
	"setp.ne.u32 %p, %r, 0;\n"
	"@%p bra FOLD;\n"
	"and.b32 %s, %s, 31;\n"
	"setp.eq.u32 %p, %s, 0;\n"
	"setp.ne.and.u64 %p, %sum, 0, %p;\n"
	"@%p red.global.add.u64 [%job+16], %sum;\n"
	"ret;\n"
	"}\n";
/* clang-format on */

_Static_assert(sizeof(struct hash_job) == 24, "the kernels step through jobs by 24 bytes");

bool hash_prepare(struct context *context)
{
	if (!context_has_stream(context))
		return false;
	if (!context->job && api.cuMemAlloc(&context->job, JOB_ROOM_BYTES))
		return false;
	if (!context->hash_kernel)
		context->hash_kernel = context_load_kernel(kernel_source, "acu_hash");
	return context->hash_kernel != NULL;
}

bool hash_launch(CUfunction kernel, const CUlaunchConfig *shape, CUdeviceptr argument,
		 CUdeviceptr table, struct hash_job *jobs)
{
	size_t bytes = shape->gridDimX * sizeof(*jobs);

	for (size_t i = 0; i < shape->gridDimX; i++)
		jobs[i].result = 0;
	return !api.cuMemcpyHtoDAsync(table, jobs, bytes, shape->hStream) &&
	       !api.cuLaunchKernelEx(shape, kernel, (void *[]){ &argument }, NULL) &&
	       !api.cuMemcpyDtoHAsync(jobs, table, bytes, shape->hStream) &&
	       !api.cuStreamSynchronize(shape->hStream);
}

bool hash_run(const struct context *context, CUdeviceptr table, struct hash_job *jobs, size_t count)
{
	const CUlaunchConfig shape = { .gridDimX = count,
				       .gridDimY = BLOCKS_PER_JOB,
				       .gridDimZ = 1,
				       .blockDimX = THREADS_PER_BLOCK,
				       .blockDimY = 1,
				       .blockDimZ = 1,
				       .hStream = context->stream };

	return !count || hash_launch(context->hash_kernel, &shape, table, table, jobs);
}

void hash_nothing(const struct context *context)
{
	hash_run(context, context->job, &(struct hash_job){ .size = 0 }, 1);
}
