#include "agent/cuda/intercept/second_profiler.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

#include "agent/link/link.h"

static bool needs_cupti(const struct dl_phdr_info *library, const Elf64_Dyn *dynamic)
{
	const char *names = NULL;

	for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_STRTAB)
			names = (const char *)entry->d_un.d_ptr;
	/* The loader turns that offset into an address only where it can write. */
	if (!names || (uintptr_t)names < library->dlpi_addr)
		return false;
	for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED && strstr(names + entry->d_un.d_val, "libcupti"))
			return true;
	return false;
}

static int find_user(struct dl_phdr_info *library, size_t size, void *name)
{
	const char *file = *library->dlpi_name ? basename(library->dlpi_name) : "its executable";
	(void)size;

	for (size_t i = 0; i < library->dlpi_phnum && !strstr(file, "libcupti"); i++) {
		const Elf64_Phdr *segment = &library->dlpi_phdr[i];

		if (segment->p_type == PT_DYNAMIC &&
		    needs_cupti(library,
				(const Elf64_Dyn *)(library->dlpi_addr + segment->p_vaddr)))
			return snprintf(name, FILENAME_MAX, "%s", file);
	}
	return 0;
}

void second_profiler_warn(void)
{
	char name[FILENAME_MAX];

	/*
	 * Frameworks such as PyTorch link CUPTI whether or not they use it. So this is a routine
	 * note, and is kept off the standard error of a program whose dispatches are counted.
	 */
	if (!link_is_for_dispatch_counts() && dl_iterate_phdr(find_user, name))
		link_note_routine("The program links CUPTI, in %s. Another profiler in the "
				  "program, such as torch.profiler, gets no GPU events beside acu.",
				  name);
}
