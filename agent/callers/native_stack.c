#include "agent/callers/native_stack.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#include "proto/support/hash.h"
#include "proto/support/macros.h"

#define FRAMES_MAX 64
#define WALKS_PER_KERNEL 8
#define WALKS_MAX 8192
#define OWN_PROGRAM "/proc/self/exe"

/* Runtimes and libraries of kernels, by the beginnings of their files' names. */
static const char *const libraries[] = {
	"libacu-agent", "libcuda.",  "libcudart",   "libcupti",    "libcublas",   "libcudnn",
	"libcufft",     "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl",
	"libnv",        "libnpp",    "libhggc",     "libhgpti",    "libOpenCL",   "libpocl",
	"libtorch",     "libc10",    "libc.",       "libstdc++",   "libgomp",     "libffi",
	"libpython",    "libasan",   "libclang_rt", "ld-linux",
};

/* The same where they are linked in or come from headers, and what nvcc makes of a launch. */
static const char *const symbol_starts[] = {
	"cudaLaunch",  "cudaGraph",  "cudaMem",     "__cuda",     "libcudart_static",
	"_ZN6cudart",  "_ZN6thrust", "_ZNK6thrust", "_ZN3cub",    "_ZNK3cub",
	"_ZN7cutlass", "_ZN2cl",     "_ZNK2cl",     "_ZN2at",     "_ZNK2at",
	"_ZN3c10",     "_ZNK3c10",   "_ZN5torch",   "_ZNK5torch", "_start",
};
static const char *const symbol_parts[] = { "__device_stub_", "cudaLaunchKernel", "__cudaLaunch" };

/* What is known of one return address. Its two texts follow it. */
struct place {
	bool is_program;
	/* Empty in a file without symbols. */
	const char *symbol;
	const char *file;
};

struct object_search {
	uintptr_t address;
	uintptr_t base;
	char file[PATH_MAX];
};

/*
 * Unwinding takes longer than a launch. A later stack that begins at the same address, and has the
 * same return addresses in the same slots, gives the same result without it.
 */
struct walk {
	struct native_places *places;
	const char *kernel;
	const struct place *found;
	int depth;
	/* A return address is not just below its frame, as on aarch64. */
	bool lacks_slots;
	struct {
		const uintptr_t *address;
		uintptr_t value;
	} slots[FRAMES_MAX];
};

static bool begins_with_any(const char *text, const char *const *starts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strncmp(text, starts[i], strlen(starts[i])))
			return true;
	return false;
}

static const char *base_name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static int read_generation(struct dl_phdr_info *object, size_t size, void *generation)
{
	(void)size;
	*(uint64_t *)generation = object->dlpi_adds + object->dlpi_subs;
	return 1;
}

uint64_t native_stack_generation(void)
{
	uint64_t generation = 1;

	dl_iterate_phdr(read_generation, &generation);
	return generation;
}

static int is_named(struct dl_phdr_info *object, size_t size, void *file_name)
{
	(void)size;
	return !strcmp(base_name_of(object->dlpi_name), file_name);
}

bool native_stack_has_library(const char *file_name)
{
	return dl_iterate_phdr(is_named, (char *)file_name);
}

static int holds_address(struct dl_phdr_info *object, size_t size, void *data)
{
	struct object_search *search = data;
	(void)size;

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			search->base = object->dlpi_addr;
			strncpy(search->file, object->dlpi_name, sizeof(search->file) - 1);
			return 1;
		}
	}
	return 0;
}

/* A mapped file, which may hold anything. */
struct image {
	const char *bytes;
	size_t size;
};

static const void *part_of(struct image image, uint64_t offset, uint64_t size, size_t alignment)
{
	return offset <= image.size && size <= image.size - offset && offset % alignment == 0
		       ? image.bytes + offset
		       : NULL;
}

static const char *search_table(struct image image, const ElfW(Shdr) * table,
				const ElfW(Shdr) * strings, uintptr_t address)
{
	const ElfW(Sym) *symbols = part_of(image, table->sh_offset, table->sh_size, sizeof(void *));
	const char *names = part_of(image, strings->sh_offset, strings->sh_size, 1);

	if (!symbols || !names || !strings->sh_size || names[strings->sh_size - 1])
		return NULL;
	for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++)
		if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
		    address - symbols[i].st_value < symbols[i].st_size &&
		    symbols[i].st_name < strings->sh_size)
			return names + symbols[i].st_name;
	return NULL;
}

/* dladdr() knows only exported functions. Returns "" for a stripped file, or NULL. */
static const char *find_symbol(struct image image, uintptr_t address)
{
	const ElfW(Ehdr) *header = part_of(image, 0, sizeof(*header), 1);
	const ElfW(Shdr) *sections =
		header ? part_of(image, header->e_shoff, header->e_shnum * sizeof(*sections),
				 sizeof(void *))
		       : NULL;
	const char *name = NULL;
	bool is_stripped = true;

	for (size_t i = 0; sections && !name && i < header->e_shnum; i++) {
		is_stripped &= sections[i].sh_type != SHT_SYMTAB;
		if ((sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM) &&
		    sections[i].sh_link < header->e_shnum)
			name = search_table(image, &sections[i], &sections[sections[i].sh_link],
					    address);
	}
	return name || !is_stripped ? name : "";
}

static struct image map_file(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	void *bytes = MAP_FAILED;

	if (file < 0)
		return (struct image){ 0 };
	if (!fstat(file, &status))
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
	close(file);
	return bytes == MAP_FAILED ? (struct image){ 0 } : (struct image){ bytes, status.st_size };
}

static bool is_programs_symbol(const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(symbol_parts); i++)
		if (strstr(symbol, symbol_parts[i]))
			return false;
	return !begins_with_any(symbol, symbol_starts, COUNT_OF(symbol_starts));
}

static struct place *create_place(const char *symbol, const char *file)
{
	const char *text = symbol ? symbol : "";
	struct place *place = malloc(sizeof(*place) + strlen(text) + strlen(file) + 2);

	if (!place)
		return NULL;

	char *first = (char *)(place + 1), *second = stpcpy(first, text) + 1;
	stpcpy(second, file);
	*place = (struct place){ symbol && is_programs_symbol(symbol), first, second };
	return place;
}

static struct place *identify(uintptr_t address)
{
	struct object_search search = { .address = address };

	if (!dl_iterate_phdr(holds_address, &search) || strstr(search.file, "-packages/") ||
	    begins_with_any(base_name_of(search.file), libraries, COUNT_OF(libraries)))
		return create_place(NULL, "");

	struct image image = map_file(*search.file ? search.file : OWN_PROGRAM);
	if (!*search.file && readlink(OWN_PROGRAM, search.file, sizeof(search.file) - 1) < 0)
		*search.file = '\0';

	struct place *place = create_place(find_symbol(image, address - search.base), search.file);
	if (image.bytes)
		munmap((void *)image.bytes, image.size);
	return place;
}

/* A sanitizer knows of no object where a return address lies. */
__attribute__((no_sanitize("address"))) static bool has_slot(const struct walk *walk, int depth)
{
	return *walk->slots[depth].address == walk->slots[depth].value;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data)
{
	struct walk *walk = data;
	/* The return address may belong to the next function. */
	uintptr_t address = _Unwind_GetIP(context) - 1;
	struct place *place = number_map_find(&walk->places->by_address, address);

	if (!place && (!(place = identify(address)) ||
		       !number_map_put(&walk->places->by_address, address, place))) {
		free(place);
		walk->lacks_slots = true;
		return _URC_END_OF_STACK;
	}
	walk->slots[walk->depth].address = (const uintptr_t *)_Unwind_GetCFA(context) - 1;
	walk->slots[walk->depth].value = address + 1;
	/* The last frame has no return address. */
	if (address + 1)
		walk->lacks_slots |= !has_slot(walk, walk->depth++);
	if (place->is_program && !(walk->kernel && !strcmp(place->symbol, walk->kernel)))
		walk->found = place;
	return walk->found || walk->depth == FRAMES_MAX ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static bool is_repeated(const struct walk *walk)
{
	/* The first slot is that of the call of the unwinder. */
	int depth = 1;

	while (depth < walk->depth && has_slot(walk, depth))
		depth++;
	return depth == walk->depth;
}

static void keep_walk(const struct walk *walk, uint64_t key)
{
	struct number_map *walks = &walk->places->walks;
	struct walk *kept = number_map_find(walks, key);

	if (!kept && walks->count < WALKS_MAX && (kept = malloc(sizeof(*kept))) &&
	    !number_map_put(walks, key, kept)) {
		free(kept);
		return;
	}
	if (kept)
		*kept = *walk;
}

static const struct place *find_place(struct native_places *places, const char *kernel)
{
	uint64_t key = hash_word(hash_word(HASH_START, (uintptr_t)kernel),
				 (uintptr_t)__builtin_frame_address(0));
	const struct walk *known;
	unsigned count = 0;

	for (; count < WALKS_PER_KERNEL && (known = number_map_find(&places->walks, key + count));
	     count++)
		if (is_repeated(known))
			return known->found;

	struct walk walk = { places, .kernel = kernel };
	_Unwind_Backtrace(visit_frame, &walk);
	if (!walk.lacks_slots)
		keep_walk(&walk,
			  key + (count < WALKS_PER_KERNEL ? count : places->next_walk++ % count));
	return walk.found;
}

void native_stack_describe(struct native_places *places, const char *kernel,
			   struct description *description)
{
	uint64_t generation = native_stack_generation();

	if (places->generation != generation)
		native_places_finish(places);
	places->generation = generation;

	const struct place *found = find_place(places, kernel);
	if (!found)
		return;
	description_add(description, FIELD_FILE, found->file);
	description_begin(description, FIELD_SYMBOL);
	description_append_text(description, found->symbol);
}

void native_places_finish(struct native_places *places)
{
	number_map_clear(&places->by_address, free);
	number_map_clear(&places->walks, free);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
	struct native_frames *frames = data;

	if (vector_push(&frames->addresses, _Unwind_GetIP(context)))
		return _URC_NO_REASON;
	frames->addresses.count = 0;
	return _URC_END_OF_STACK;
}

void native_frames_read(struct native_frames *frames)
{
	frames->addresses.count = 0;
	_Unwind_Backtrace(add_frame, frames);

	uintptr_t *addresses = frames->addresses.items;
	for (size_t low = 0, high = frames->addresses.count; low + 1 < high; low++) {
		uintptr_t inner = addresses[low];

		addresses[low] = addresses[--high];
		addresses[high] = inner;
	}
}

size_t native_frames_shared(const struct native_frames *a, const struct native_frames *b)
{
	size_t count = 0;

	while (count < a->addresses.count && count < b->addresses.count &&
	       a->addresses.items[count] == b->addresses.items[count])
		count++;
	return count;
}
