#include "client/code/owner.h"

#include <glib.h>

/* The first that matches counts, so those that build on other libraries come before them. */
static const struct {
	const char *owner;
	const char *pattern;
} libraries[] = {
	{ "PyTorch", "^(at::|at_cuda_detail::|c10::|pytorch_flash::|fmha_cutlass|"
		     "triton_(poi|red|per|tem|for|unk)_fused|"
		     "\\(anonymous namespace\\)::(softmax_warp_|indexing_backward_|"
		     "elementwise_kernel_with_index))" },
	{ "cuDNN", "^(cudnn|cutlass_cudnn|cutlass__\\w*cudnn|implicit_convolve|winograd|"
		   "(sm\\d+_xmma|cutlass::Kernel2?<cutlass)\\w*_\\w*(fprop|dgrad|wgrad)|"
		   "(volta|turing|ampere)_\\w*cudnn)" },
	{ "cuBLAS", "^(nvjet_|cublas|sm\\d+_xmma_gemm|cutlass::Kernel2?<cutlass_\\d+_|"
		    "cutlass3x_sm\\d+_|(volta|turing|ampere)_\\w*gemm|magma_|gemv2[NT]_kernel|"
		    "gemvNSP_kernel|gemmSN_|gemmk1_kernel|splitKreduce_kernel|"
		    "std::enable_if<.*internal::gemvx::kernel|internal::gemvx::kernel|"
		    ".*\\bcublas[A-Z]\\w*Params|(batch_)?trs[mv]_(l[nt]|left|right|batch)_|"
		    "trmm\\w*_core|(batch_)?gemm_kernel(1x1|2x2|_64addr)|[sdcz]gemm_largek|syhe|"
		    "symv_(lo|up)_|(t[bpr][ms]v|s[bp]h[bp]\\w+)_(tile_)?kernel|kernel_trsm_|"
		    "cuds_|reduce_1Block_|(transpose|dgmm)_readWrite_|"
		    "get(rf|ri)_(semiwarp|panel|kernelWarp|\\dx\\d))" },
	{ "cuSOLVER", "^(cusolver|(kernel<|batch_)?(getrf|getf[24]|potr[fs]|geqr|ge[bh]d2|gebal_|"
		      "or[gm]([qtb]r|ql)|sytrd|sytd2|syevj|gesvd|steqr|stedc|"
		      "la(ed\\d|rf[bgt]|trd|swp|cpy|scl|nsy))|kernel::batched_|ipiv_|create_pivot|"
		      "batch_(gemmnn|parallel_jacobi|trs[mv])_|gemv[cn]_template_kernel)" },
	{ "cuSPARSE", "^(cusparse|d?bsr\\w+_(core|fast|slow)<)" },
	{ "cuFFT", "^((regular|vector|prime|composite|multi)\\w*_fft\\w*<|[sd]p(Radix|Vector)\\d+|"
		   "(pre|post)process\\w*C2C|(un|re)?pack[RC]2[RC]_)" },
	{ "cuRAND", "^(curand|gen_(sequenced|mtgp|quasi)|generate_seed_|MT19937_)" },
	{ "CuPy", "^cupyx?_" },
	{ "NCCL", "^nccl(Dev)?Kernel" },
};

const char *owner_of(const Acu__Function *function)
{
	static GRegex *patterns[G_N_ELEMENTS(libraries)];
	const char *name = function->demangled;

	if (g_str_has_prefix(name, "void "))
		name += strlen("void ");
	for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
		if (!patterns[i])
			patterns[i] = g_regex_new(libraries[i].pattern, G_REGEX_RAW, 0, NULL);
		if (g_regex_match(patterns[i], name, 0, NULL))
			return libraries[i].owner;
	}
	return NULL;
}

bool owner_is_known(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
		if (!g_ascii_strcasecmp(libraries[i].owner, name))
			return true;
	return false;
}
