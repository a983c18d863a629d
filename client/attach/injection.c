#include "client/attach/injection.h"

#include "proto/support/failure.h"

#define OR_MONITOR "start it under acu --monitor"

#ifndef __x86_64__

bool injection_start(pid_t pid, const char *agent, GError **error)
{
	(void)pid, (void)agent;
	return fail(error, "acu can load its agent into a process only on x86-64; " OR_MONITOR);
}

#else

#include <cpuid.h>
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/attach/loader.h"
#include "client/attach/mappings.h"
#include "client/attach/process.h"
#include "proto/attach_socket.h"
#include "proto/support/clock.h"

#define SEARCH_SECONDS 3
#define SYSCALL_BYTES 2
#define LOADER_ALIGNMENT 16

/* The kernel's own results for a call that it would issue again. */
enum {
	RESTART_SYS = -512,
	RESTART_NO_HANDLER = -514,
	RESTART_BLOCK = -516,
};

struct injection {
	pid_t pid;
	const char *agent;
	GArray *mappings;
	int memory;
};

/* The C library holds none of its locks while it sleeps in these. */
static bool is_plain_wait(uint64_t number, uint64_t second_argument)
{
	return number == SYS_poll || number == SYS_ppoll || number == SYS_select ||
	       number == SYS_pselect6 || number == SYS_nanosleep || number == SYS_clock_nanosleep ||
	       number == SYS_restart_syscall ||
	       (number == SYS_futex && (second_argument & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
}

static bool seems_to_wait(pid_t pid, pid_t thread)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/syscall", pid, thread);
	g_autofree char *call = NULL;
	g_auto(GStrv) words =
		g_strsplit(g_file_get_contents(path, &call, NULL, NULL) ? call : "", " ", 4);

	return g_strv_length(words) == 4 &&
	       is_plain_wait(strtoull(words[0], NULL, 10), strtoull(words[2], NULL, 16));
}

/*
 * 0 if none waits. The program's own threads are never used: one may have a tiny stack, or count on
 * a signal to end its wait.
 */
static pid_t find_waiting_thread(pid_t pid)
{
	g_autoptr(GArray) threads = process_list_driver_threads(pid);

	for (guint i = 0; i < threads->len; i++)
		if (seems_to_wait(pid, g_array_index(threads, pid_t, i)))
			return g_array_index(threads, pid_t, i);
	return 0;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* Where the process has the function that acu has, from the same file; or 0. */
static uint64_t find_function(const struct injection *injection, const GArray *own_mappings,
			      const char *name, uint64_t near)
{
	uint64_t own_address = (uintptr_t)dlsym(RTLD_DEFAULT, name), nearest = 0;
	const struct mapping *own = mappings_find_address(own_mappings, own_address);

	for (guint i = 0; own && i < injection->mappings->len; i++) {
		const struct mapping *other =
			&g_array_index(injection->mappings, struct mapping, i);
		uint64_t address =
			other->start + (own_address - own->start + own->offset) - other->offset;

		if (mappings_share_file(own, other) && other->is_executable &&
		    other->start <= address && address < other->end &&
		    distance(address, near) < distance(nearest, near))
			nearest = address;
	}
	return nearest;
}

static bool read_memory(const struct injection *injection, uint64_t address, void *bytes,
			size_t size)
{
	return pread(injection->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Where a segment of code ends within the last page of its mapping; or else that mapping's end. */
static uint64_t find_end_of_code(const struct injection *injection, const struct mapping *head,
				 const struct mapping *code)
{
	Elf64_Ehdr file;
	Elf64_Phdr segment;

	if (!read_memory(injection, head->start, &file, sizeof(file)) ||
	    memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
		return code->end;
	for (size_t i = 0; i < file.e_phnum &&
			   read_memory(injection, head->start + file.e_phoff + i * sizeof(segment),
				       &segment, sizeof(segment));
	     i++) {
		uint64_t end = code->start + segment.p_offset + segment.p_memsz - code->offset;

		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    code->end - end < PAGE_SIZE)
			return (end + LOADER_ALIGNMENT - 1) & -LOADER_ALIGNMENT;
	}
	return code->end;
}

/*
 * Nothing uses the rest of such a page. dlopen() takes the namespace of the library that it seems
 * to be called from, and the C library's neighbours were loaded with it.
 */
static uint64_t find_room(const struct injection *injection, size_t size, uint64_t near)
{
	const struct mapping *head = NULL;
	uint64_t nearest = 0;

	for (guint i = 0; i < injection->mappings->len; i++) {
		const struct mapping *mapping =
			&g_array_index(injection->mappings, struct mapping, i);

		if (!mapping->offset)
			head = mapping;
		if (!mapping->is_executable || !head || !mappings_share_file(head, mapping) ||
		    distance(mapping->end, near) > distance(nearest, near))
			continue;

		uint64_t address = find_end_of_code(injection, head, mapping);
		if (mapping->end - address >= size)
			nearest = address;
	}
	return nearest;
}

/* `near` is in the process's C library. Returns the loader's address, or 0. */
static uint64_t write_loader(const struct injection *injection, uint64_t near, GError **error)
{
	static const char *const names[] = LOADER_FUNCTION_NAMES;
	struct loader_table table = { .entry_name = ATTACH_ENTRY_NAME };
	g_autoptr(GArray) own_mappings = mappings_read(getpid());
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		table.functions[i] =
			own_mappings ? find_function(injection, own_mappings, names[i], near) : 0;
		if (!table.functions[i])
			return fail(error, "its C library is not acu's, as after an upgrade of the "
					   "system; restart it");
	}
	g_byte_array_append(bytes, (const guint8 *)loader_code, loader_code_end - loader_code);
	g_byte_array_append(bytes, (const guint8 *)&table, sizeof(table));
	g_byte_array_append(bytes, (const guint8 *)injection->agent, strlen(injection->agent) + 1);

	uint64_t address = find_room(injection, bytes->len, near);
	if (!address)
		return fail(error, "it has no room for the path of acu's agent; " OR_MONITOR);
	if (pwrite(injection->memory, bytes->data, bytes->len, (off_t)address) != bytes->len)
		return fail(error, "its code cannot be written (%s); " OR_MONITOR,
			    g_strerror(errno));
	return address;
}

static bool was_asleep(const struct user_regs_struct *registers)
{
	int64_t result = (int64_t)registers->rax;

	return result == RESTART_SYS || result == RESTART_NO_HANDLER || result == RESTART_BLOCK;
}

/* The loader ends by issuing the interrupted call again, as the kernel would have. */
static void enter_loader(struct user_regs_struct *registers, uint64_t address)
{
	registers->rcx = registers->rip - SYSCALL_BYTES;
	registers->rax = (int64_t)registers->rax == RESTART_BLOCK ? SYS_restart_syscall
								  : registers->orig_rax;
	registers->orig_rax = -1ULL;
	registers->rip = address;
}

/* False without an error if the thread has gone on to something else. */
static bool divert(const struct injection *injection, pid_t thread, GError **error)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) ||
	    !is_plain_wait(registers.orig_rax, registers.rsi) || !was_asleep(&registers))
		return false;

	uint64_t address = write_loader(injection, registers.rip, error);
	enter_loader(&registers, address);
	return address && !ptrace(PTRACE_SETREGS, thread, NULL, &registers);
}

static bool refuse(GError **error)
{
	return fail(error,
		    "acu may not ptrace it, or a debugger has it (%s); have an administrator "
		    "set kernel.yama.ptrace_scope to 0, or " OR_MONITOR,
		    g_strerror(errno));
}

/* Like divert(). */
static bool stop_and_divert(const struct injection *injection, pid_t thread, GError **error)
{
	int status;

	if (ptrace(PTRACE_SEIZE, thread, NULL, NULL))
		return errno != ESRCH && refuse(error);
	if (ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) || waitpid(thread, &status, __WALL) < 0 ||
	    !WIFSTOPPED(status))
		return false;

	/* Otherwise a signal has come first, which the thread must still get. */
	bool is_ours = status >> 16 == PTRACE_EVENT_STOP;
	bool is_diverted = is_ours && (WSTOPSIG(status) == SIGTRAP
					       ? divert(injection, thread, error)
					       : fail(error, "it is stopped; continue it first"));
	ptrace(PTRACE_DETACH, thread, NULL, (long)(is_ours ? 0 : WSTOPSIG(status)));
	return is_diverted;
}

static bool divert_any_thread(const struct injection *injection, GError **error)
{
	for (int64_t end_ns = clock_now_ns() + SEARCH_SECONDS * NS_PER_SECOND;
	     !*error && clock_now_ns() < end_ns; clock_sleep_ns(NS_PER_MS)) {
		pid_t thread = find_waiting_thread(injection->pid);

		if (thread && stop_and_divert(injection, thread, error))
			return true;
	}
	return !*error &&
	       fail(error, "no thread of its CUDA driver came to a safe place in %d s; " OR_MONITOR,
		    SEARCH_SECONDS);
}

bool injection_start(pid_t pid, const char *agent, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
	unsigned unused, features = 0;

	if (!__get_cpuid(1, &unused, &unused, &features, &unused) || !(features & bit_OSXSAVE))
		return fail(error, "this processor lacks XSAVE; " OR_MONITOR);

	g_autoptr(GArray) mappings = mappings_read(pid);
	const struct injection injection = { pid, agent, mappings,
					     mappings ? open(path, O_RDWR | O_CLOEXEC) : -1 };
	if (injection.memory < 0)
		return refuse(error);

	bool has_started = divert_any_thread(&injection, error);
	close(injection.memory);
	return has_started;
}

#endif
