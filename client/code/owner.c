#include "client/code/owner.h"

#include <glib.h>

/*
 * The first that matches counts, so those that build on other libraries come before them. A bare
 * routine's name, such as getrf or trsm, may well be a user's.
 */
static const struct {
	struct owner owner;
	const char *pattern;
} libraries[] = {
	{ { .name = "PyTorch" },
	  "^(at::|at_cuda_detail::|c10::|pytorch_flash::|fmha_cutlass|"
	  "triton_(poi|red|per|tem|for|unk)_fused|"
	  "\\(anonymous namespace\\)::(softmax_warp_|indexing_backward_|"
	  "elementwise_kernel_with_index))" },
	{ { "cuDNN", .multiplies = true },
	  "^(cudnn|cutlass_cudnn|cutlass__\\w*cudnn|implicit_convolve|winograd|"
	  "(sm\\d+_xmma|cutlass::Kernel2?<cutlass)\\w*_\\w*(fprop|dgrad|wgrad)|"
	  "(volta|turing|ampere)_\\w*cudnn)" },
	{ { "cuBLAS", .multiplies = true },
	  "^(nvjet_|cublas|sm\\d+_xmma_gemm|cutlass::Kernel2?<cutlass_\\d+_|"
	  "cutlass3x_sm\\d+_|(volta|turing|ampere)_\\w*gemm|magma_|gemv2[NT]_kernel|"
	  "gemvNSP_kernel|gemmSN_|gemmk1_kernel|splitKreduce_kernel|"
	  "std::enable_if<.*internal::gemvx::kernel|internal::gemvx::kernel|"
	  "(batch_)?gemm_kernel(\\dx\\d_\\w*core|_64addr)|[sdcz]gemm_largek)" },
	{ { .name = "cuBLAS" },
	  "\\bcublas[A-Z]\\w*Params|^(trs[mv]_l[nt]_|trmm\\w*_kernel_core|"
	  "trsm_batch_\\w+_small|kernel_trsm_|syhe(mv[lu]|mm|rk)_|symv_(lo|up)_direct|"
	  "(t[bpr][ms]v|s[bp]h[bp]\\w+)_(tile_)?kernel\\w*<|cuds_|reduce_1Block_|"
	  "(transpose|dgmm)_readWrite_|get(rf|ri)_(semiwarp|kernelWarp))" },
	{ { .name = "cuSOLVER" },
	  "^(cusolver(::|Dn)|(kernel<|batch_)?(getrf|getf|potr[fs]|geqr|or[gm][qtb][rl]|"
	  "sytrd|sytd|ge[bh]d|syevj)\\w*(Batch_|_(pivot|schur|cta|gpu|set_i|reset_i|"
	  "alg\\d|[gs]mem|domino|trsm_|syrk_|step\\d|gem?[vr]|her2k|compute_w))|"
	  "(laed\\d|larf[bgt]|latrd|laswp|lacpy|lascl|lansy|steqr)_\\w+<|"
	  "kernel::batched_\\w+_warp_based|ipiv_(lower|\\d)|create_pivot_v2|"
	  "batch_(gemmnn_v2|parallel_jacobi)_|gemv[cn]_template_kernel)" },
	{ { .name = "cuSPARSE" }, "^cusparse::" },
	{ { .name = "cuFFT" },
	  "^(\\w*_fft\\w*<.*\\bpadding_t\\b|[sd]p(Radix|Vector)\\d+|(pre|post)process\\w*C2C|"
	  "(un|re)?pack[RC]2[RC]_)" },
	{ { .name = "cuRAND" },
	  "^(gen_(sequenced|mtgp|quasi)\\w*<\\w*curandState|generate_seed_pseudo|"
	  "curandMT19937)" },
	{ { .name = "CuPy" }, "^cupyx?_" },
	{ { .name = "NCCL" }, "^nccl(Dev)?Kernel" },
};

struct owner owner_of(const Acu__Function *function)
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
	return (struct owner){ 0 };
}

bool owner_is_known(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
		if (!g_ascii_strcasecmp(libraries[i].owner.name, name))
			return true;
	return false;
}
