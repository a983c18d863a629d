/* See loader.h. */
#ifdef __x86_64__

#define PTHREAD_CREATE loader_code_end + 0(%rip)
#define PTHREAD_DETACH loader_code_end + 8(%rip)
#define DLOPEN loader_code_end + 16(%rip)
#define DLSYM loader_code_end + 24(%rip)
#define ENTRY_NAME loader_code_end + 32(%rip)
#define AGENT_PATH loader_code_end + 64(%rip)

#define RED_ZONE 128
/* x87, SSE, AVX and AVX-512, which end at byte 2,688 of the area. */
#define VECTOR_STATE 0xe7
#define VECTOR_BYTES 3072
#define XSAVE_HEADER 512
#define RTLD_NOW 2

	.section .rodata
	.globl loader_code, loader_code_end
	.hidden loader_code, loader_code_end
	.balign 8
loader_code:
	lea -RED_ZONE(%rsp), %rsp
	pushfq
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp
	push %\register
	.endr
	mov %rsp, %rbp
	sub $VECTOR_BYTES, %rsp
	and $-64, %rsp
	cld
	lea XSAVE_HEADER(%rsp), %rdi
	xor %eax, %eax
	mov $8, %ecx
	rep stosq
	mov $VECTOR_STATE, %eax
	xor %edx, %edx
	xsave64 (%rsp)

	lea -8(%rbp), %rdi
	xor %esi, %esi
	lea load(%rip), %rdx
	xor %ecx, %ecx
	call *PTHREAD_CREATE
	test %eax, %eax
	jnz restore
	mov -8(%rbp), %rdi
	call *PTHREAD_DETACH

restore:
	mov $VECTOR_STATE, %eax
	xor %edx, %edx
	xrstor64 (%rsp)
	mov %rbp, %rsp
	.irp register, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	popfq
	lea RED_ZONE(%rsp), %rsp
	jmp *%rcx

load:
	sub $8, %rsp
	lea AGENT_PATH, %rdi
	mov $RTLD_NOW, %esi
	call *DLOPEN
	test %rax, %rax
	jz done
	mov %rax, %rdi
	lea ENTRY_NAME, %rsi
	call *DLSYM
	test %rax, %rax
	jz done
	call *%rax
done:
	add $8, %rsp
	ret
	.balign 8
loader_code_end:

#endif

	.section .note.GNU-stack, "", %progbits
