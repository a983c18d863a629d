#include "agent/cuda/program/polling.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "proto/support/macros.h"

/* The encodings are not published. These are what nvdisasm shows. */
#define OLDEST_ARCHITECTURE 75
#define NEWEST_ARCHITECTURE 121
#define ZERO_REGISTER 0xff
#define INVALIDATE_ALL 4
/* Of an opcode's form: its operand is a constant, not a register. */
#define FORM_CONSTANT 4

enum opcode {
	CALL = 0x144,
	BRA = 0x147,
	BRX = 0x149,
	JMP = 0x14a,
	JMX = 0x14c,
	BRXU = 0x158,
	JMXU = 0x159,
	LDG_WIDE = 0x17e,
	LD = 0x180,
	LDG = 0x181,
	ATOM = 0x18a,
	ATOM_CAS = 0x18b,
	CCTL = 0x18f,
	SULD = 0x199,
	ATOM_FLOAT = 0x1a2,
	ATOMG_FLOAT = 0x1a3,
	LDGMC = 0x1a4,
	LDGMC_FLOAT = 0x1a5,
	ATOMG = 0x1a8,
	ATOMG_CAS = 0x1a9,
};

struct instruction {
	uint64_t words[2];
};

/* Within one word. */
static uint64_t bits_of(const struct instruction *instruction, unsigned first, unsigned count)
{
	return instruction->words[first / 64] >> first % 64 & ((1ULL << count) - 1);
}

static bool is_strong_load(const struct instruction *load, unsigned architecture)
{
	enum {
		WEAK = 0,
		CONSTANT = 4,
		WITHIN_BLOCK = 5
	};
	uint64_t order = bits_of(load, 77, 4);

	return architecture < 80 ? bits_of(load, 80, 1) && bits_of(load, 77, 2)
				 : order != WEAK && order != CONSTANT && order != WITHIN_BLOCK;
}

static bool sees_other_work(const struct instruction *instruction, unsigned architecture)
{
	switch (bits_of(instruction, 0, 9)) {
	case LD:
	case LDG:
	case LDG_WIDE:
	case SULD:
		return is_strong_load(instruction, architecture);
	case ATOM:
	case ATOM_CAS:
	case ATOM_FLOAT:
	case ATOMG:
	case ATOMG_CAS:
	case ATOMG_FLOAT:
	case LDGMC:
	case LDGMC_FLOAT:
		return bits_of(instruction, 16, 8) != ZERO_REGISTER;
	case CCTL:
		return bits_of(instruction, 87, 4) == INVALIDATE_ALL;
	default:
		return false;
	}
}

/* In instructions, from the next one. */
static int64_t distance_of(const struct instruction *branch, unsigned architecture)
{
	int64_t upper = (int64_t)bits_of(branch, 34, 30) - (int64_t)(bits_of(branch, 81, 1) << 30);

	return (architecture < 90 ? upper : upper * 256 + (int64_t)bits_of(branch, 16, 8)) / 4;
}

static int64_t length_of(struct machine_code code)
{
	return (int64_t)(code.size / sizeof(struct instruction));
}

static struct instruction instruction_at(struct machine_code code, int64_t index)
{
	struct instruction instruction;

	memcpy(&instruction, code.bytes + index * sizeof(instruction), sizeof(instruction));
	return instruction;
}

/* The earliest instruction that this one may jump to; INT64_MAX if it is no branch. */
static int64_t target_of(const struct instruction *instruction, int64_t index,
			 unsigned architecture)
{
	switch (bits_of(instruction, 0, 9)) {
	case BRA:
		return index + 1 + distance_of(instruction, architecture);
	case BRX:
	case BRXU:
	case JMP:
	case JMX:
	case JMXU:
		return 0;
	default:
		return INT64_MAX;
	}
}

struct polling polling_scan(struct machine_code code, bool is_kernel)
{
	/* A kernel's own functions follow it in its section. */
	int64_t last_read = -1, first_callee = is_kernel ? length_of(code) : 0;
	bool is_unknown =
		code.architecture < OLDEST_ARCHITECTURE || code.architecture > NEWEST_ARCHITECTURE;
	struct polling found = { is_unknown, is_unknown };

	for (int64_t i = 0; i < length_of(code) && !(found.is_possible && found.has_loop); i++) {
		struct instruction instruction = instruction_at(code, i);
		int64_t target = target_of(&instruction, i, code.architecture);

		if (bits_of(&instruction, 0, 9) == CALL) {
			int64_t callee = i + 1;

			if (bits_of(&instruction, 9, 3) == FORM_CONSTANT)
				callee += distance_of(&instruction, code.architecture);
			first_callee = callee < first_callee ? callee : first_callee;
		} else if (sees_other_work(&instruction, code.architecture)) {
			last_read = i;
		}
		/* Every loop through a read has a branch behind it that goes back past it. */
		found.is_possible |=
			last_read >= 0 && (target <= last_read || first_callee <= last_read);
		/* A branch to itself reads nothing, and one ends every kernel. */
		found.has_loop |= target < i;
	}
	return found;
}

/*
 * They share out tiles, or add up partial results. Patterns hold the start of a name, as the rest
 * may be the user's types. CUTLASS has kernels that wait, and CUB's others run the user's code.
 */
bool polling_stays_within_launch(const char *symbol)
{
	static const char *const patterns[] = {
		/* cuBLAS, cuDNN and cuSPARSE */
		"nvjet_*", "volta_*", "turing_*", "ampere_*", "sm[0-9]*_xmma_*", "_ZN[0-9]xmma*",
		"_ZN??xmma_*", "_ZN7cutlass?Kernel*I[0-9]*cutlass_*", "_ZN??cutlass__*",
		"_Z???gemm_largek*", "cudnn_generated_*", "_ZN5cudnn*", "_ZN8cusparse*",
		/* CUB's scans, selections and sorts */
		"_ZN3cub*[0-9]Device*Kernel*", "_ZN14at_cuda_detail3cub*[0-9]Device*Kernel*",
		/* PyTorch and its compiler, FlashAttention, Marlin */
		"_ZN2at6native*", "triton_???_fused*", "_ZN5flash*",
		"_ZN7cutlass13device_kernelIN5flash*", "_ZN6marlin*"
	};

	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (!fnmatch(patterns[i], symbol, 0))
			return true;
	return false;
}
