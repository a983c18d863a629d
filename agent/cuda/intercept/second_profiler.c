#include "agent/cuda/intercept/second_profiler.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/base/vector.h"
#include "agent/cuda/driver/api.h"
#include "agent/link/link.h"

/* Where a library keeps the address of cuptiSubscribe(). */
struct slot {
	char *library;
	void **address;
	bool is_read_only;
	/* NULL until the slot is ours. */
	void *original;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct slot) slots;
static unsigned long long searched_loads;
static bool has_stopped;

static CUptiResult CUPTIAPI refuse_subscriber(void)
{
	link_note("Another profiler in the program, such as torch.profiler, was turned away, since "
		  "CUPTI serves one at a time. Its results lack the GPU's work; acu's are not "
		  "affected.");
	return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

static const Elf64_Phdr *segment_of(const struct dl_phdr_info *library, unsigned type)
{
	for (size_t i = 0; i < library->dlpi_phnum; i++)
		if (library->dlpi_phdr[i].p_type == type)
			return &library->dlpi_phdr[i];
	return NULL;
}

static uintptr_t entry_of(const Elf64_Dyn *entry, int64_t tag)
{
	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_un.d_val;
}

static bool needs_cupti(const Elf64_Dyn *entry, const char *names)
{
	for (; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED && strstr(names + entry->d_un.d_val, "libcupti"))
			return true;
	return false;
}

static void add_slot(const struct dl_phdr_info *library, uintptr_t offset)
{
	const Elf64_Phdr *sealed = segment_of(library, PT_GNU_RELRO);
	uintptr_t page_mask = -(uintptr_t)getpagesize();
	struct slot slot = { .address = (void **)(library->dlpi_addr + offset),
			     .is_read_only =
				     sealed && offset >= (sealed->p_vaddr & page_mask) &&
				     offset < ((sealed->p_vaddr + sealed->p_memsz) & page_mask) };

	for (size_t i = 0; i < slots.count; i++)
		if (slots.items[i].address == slot.address)
			return;
	if (vector_reserve(&slots) && (slot.library = strdup(library->dlpi_name)))
		slots.items[slots.count++] = slot;
}

static int search_library(struct dl_phdr_info *library, size_t size, void *loads)
{
	const Elf64_Phdr *segment = segment_of(library, PT_DYNAMIC);
	(void)size;

	*(unsigned long long *)loads = library->dlpi_adds;
	/* The loader turns the offsets into addresses only where it can write. */
	if (library->dlpi_adds == searched_loads || !segment || !(segment->p_flags & PF_W))
		return library->dlpi_adds == searched_loads;

	const Elf64_Dyn *dynamic = (const Elf64_Dyn *)(library->dlpi_addr + segment->p_vaddr);
	const char *names = (const char *)entry_of(dynamic, DT_STRTAB);
	const Elf64_Sym *symbols = (const Elf64_Sym *)entry_of(dynamic, DT_SYMTAB);
	const Elf64_Rela *imports = (const Elf64_Rela *)entry_of(dynamic, DT_JMPREL);
	if ((uintptr_t)names < library->dlpi_addr || !needs_cupti(dynamic, names))
		return 0;
	for (size_t i = 0, count = entry_of(dynamic, DT_PLTRELSZ) / sizeof(*imports); i < count;
	     i++) {
		const char *name = names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name;

		if (!strcmp(name, "cuptiSubscribe") || !strcmp(name, "cuptiSubscribe_v2"))
			add_slot(library, imports[i].r_offset);
	}
	return 0;
}

static void write_slot(const struct slot *slot, void *function)
{
	void *page = (void *)((uintptr_t)slot->address & -(uintptr_t)getpagesize());

	if (slot->is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE))
		return;
	*slot->address = function;
	if (slot->is_read_only)
		mprotect(page, 1, PROT_READ);
}

void rival_watch(void)
{
	unsigned long long loads = 0;

	/* A thread that waited here could be holding the loader's lock, which the holder needs. */
	if (pthread_mutex_trylock(&lock))
		return;
	if (!has_stopped)
		dl_iterate_phdr(search_library, &loads);
	for (size_t i = 0; !has_stopped && loads != searched_loads && i < slots.count; i++) {
		struct slot *slot = &slots.items[i];

		/* Opening it waits until it is loaded in full, and keeps it loaded. */
		if (!slot->original && dlopen(slot->library, RTLD_LAZY | RTLD_NOLOAD)) {
			slot->original = *slot->address;
			write_slot(slot, (void *)refuse_subscriber);
		}
	}
	searched_loads = loads;
	pthread_mutex_unlock(&lock);
}

void rival_stop_watching(void)
{
	pthread_mutex_lock(&lock);
	has_stopped = true;
	for (size_t i = 0; i < slots.count; i++)
		if (slots.items[i].original)
			write_slot(&slots.items[i], slots.items[i].original);
	pthread_mutex_unlock(&lock);
}
