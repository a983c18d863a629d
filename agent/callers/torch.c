#include "agent/callers/torch.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/callers/native_stack.h"
#include "agent/link/link.h"
#include "proto/support/library.h"

#define LIBRARY "libtorch_cpu.so"

/* Far more than any release's RecordFunction takes. */
#define RECORD_WORDS_MAX 256
/* Where a TensorImpl's sizes may begin. The smallest has 22 words. */
#define SIZES_PLACE_MAX 12
#define INLINE_RANK_MAX 5
#define RANK_MAX 64
#define TAG_TENSOR 1
#define UNKNOWN_RANK (-1)

enum scope {
	SCOPE_FUNCTION,
	SCOPE_BACKWARD_FUNCTION,
	SCOPE_COUNT = 10,
};

/* In words from a TensorImpl's rank: five sizes or a pointer to more, five strides, an offset, and
 * so on. */
enum tensor_field {
	TENSOR_SIZES = 1,
	TENSOR_STRIDES = 6,
	TENSOR_ELEMENTS = 12,
	TENSOR_TYPE,
};

/* at::RecordFunctionCallback. A release with more scopes would only give no inputs. */
struct callback {
	void (*start)(void);
	void (*end)(const int64_t *record, void *context);
	double sampling_probability;
	bool scopes[SCOPE_COUNT];
	bool needs_inputs;
	bool spare[29];
};

/* c10::IValue. */
struct value {
	const int64_t *tensor;
	uint32_t tag;
};

struct functions {
	uint64_t (*add_callback)(struct callback callback);
	void (*remove_callback)(uint64_t handle);
	void (*construct)(int64_t *record, uint8_t scope);
	void (*destruct)(int64_t *record);
	const char *(*name)(const int64_t *record);
	size_t (*input_count)(const int64_t *record);
	uint64_t (*thread)(void);
	const int64_t *undefined_tensor;
};

#define SYMBOL(name, member)                                              \
	{                                                                 \
		name, offsetof(struct functions, member), SYMBOL_REQUIRED \
	}

static const struct library_symbol symbols[] = {
	SYMBOL("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", add_callback),
	SYMBOL("_ZN2at14removeCallbackEm", remove_callback),
	SYMBOL("_ZN2at14RecordFunctionC1ENS_11RecordScopeE", construct),
	SYMBOL("_ZN2at14RecordFunctionD1Ev", destruct),
	SYMBOL("_ZNK2at14RecordFunction4nameEv", name),
	SYMBOL("_ZNK2at14RecordFunction10num_inputsEv", input_count),
	SYMBOL("_ZN2at14RecordFunction15currentThreadIdEv", thread),
	SYMBOL("_ZN3c1019UndefinedTensorImpl10_singletonE", undefined_tensor),
};

/* By c10::ScalarType. */
static const char *const type_names[] = {
	"u8",         "i8",         "i16",  "i32", "i64", "f16",  "f32",  "f64",           "c32",
	"c64",        "c128",       "bool", "qi8", "qu8", "qi32", "bf16", [23] = "f8e5m2", "f8e4m3",
	"f8e5m2fnuz", "f8e4m3fnuz", "u16",  "u32", "u64",
};

static struct {
	struct functions functions;
	/* In words. The rank's is 0 if tensors cannot be read. */
	size_t sequence_place, forward_thread_place, rank_place;
	const struct torch_observer *observer;
	_Atomic uint64_t handles[2];
	_Atomic uint64_t searched_generation;
	atomic_bool is_found;
} process;

static void begin(const int64_t *record, bool is_backward)
{
	int64_t sequence = record[process.sequence_place];
	uint64_t thread = is_backward ? (uint64_t)record[process.forward_thread_place]
				      : process.functions.thread();
	/* Each thread numbers its nodes. The multiplier keeps their runs apart, in its low bits
	 * too. */
	uint64_t node = (thread * 0x100000278dd + (uint64_t)sequence) % (1ULL << 51) + 1;

	process.observer->begin(&(struct torch_call){ record, process.functions.name(record),
						      is_backward, sequence < 0 ? 0 : node });
}

/* A start callback returns an empty std::unique_ptr, in memory whose address its caller passes. */
#if defined(__x86_64__)
#define START_CALLBACK(name, is_backward)                        \
	static void **name(void **result, const int64_t *record) \
	{                                                        \
		begin(record, is_backward);                      \
		*result = NULL;                                  \
		return result;                                   \
	}
#elif defined(__aarch64__)
/* The address is in x8, which C cannot name. The hint lets an indirect call land here. */
#define START_CALLBACK(name, is_backward)                                                          \
	__attribute__((used)) static void name##_in_c(const int64_t *record)                       \
	{                                                                                          \
		begin(record, is_backward);                                                        \
	}                                                                                          \
	__attribute__((visibility("hidden"))) void name(void);                                     \
	__asm__(".pushsection .text; .balign 4; .globl " #name "; .hidden " #name "; .type " #name \
		", %function; " #name ": hint 34; str xzr, [x8];"                                  \
		"b " #name "_in_c; .popsection");
#else
#error "The agent supports x86-64 and aarch64."
#endif

START_CALLBACK(start_forward, false)
START_CALLBACK(start_backward, true)

static void on_end(const int64_t *record, void *context)
{
	(void)context;
	process.observer->end(record);
}

/*
 * Only two fields of a new RecordFunction are -1: the sequence number, which the inputs follow, and
 * the debug handle, which comes three words after the forward thread.
 */
static bool locate_record_fields(void)
{
	_Alignas(16) int64_t record[RECORD_WORDS_MAX] = { 0 };
	const int64_t marker = 0x5ca1e;
	size_t places[3], count = 0;

	process.functions.construct(record, SCOPE_FUNCTION);
	for (size_t i = 0; i + 2 < RECORD_WORDS_MAX && count < COUNT_OF(places); i++)
		if (record[i] == -1)
			places[count++] = i;

	bool is_known = count == 2 && places[1] > places[0] + 5 && !record[places[0] + 2];
	if (is_known) {
		record[places[0] + 2] = marker;
		is_known = process.functions.input_count(record) == (size_t)marker;
		record[places[0] + 2] = 0;
		process.sequence_place = places[0];
		process.forward_thread_place = places[1] - 3;
	}
	process.functions.destruct(record);
	return is_known;
}

/* The undefined tensor has one dimension, of size 0 and stride 1, and a type that is not 0. */
static size_t locate_rank(void)
{
	static const int64_t blank[TENSOR_TYPE] = { 1, [TENSOR_STRIDES] = 1 };

	for (size_t place = 1; place <= SIZES_PLACE_MAX; place++) {
		const int64_t *rank = process.functions.undefined_tensor + place;

		if (!memcmp(rank, blank, sizeof(blank)) && (uint8_t)rank[TENSOR_TYPE])
			return place;
	}
	return 0;
}

static void add_callbacks(void *library)
{
	struct callback forward = { (void (*)(void))start_forward, on_end,
				    .sampling_probability = 1 };
	struct callback backward = { (void (*)(void))start_backward, on_end,
				     .sampling_probability = 1 };

	if (library_bind(library, "", symbols, COUNT_OF(symbols), &process.functions) ||
	    !locate_record_fields()) {
		link_note("Launches have no operator: acu cannot read this release of PyTorch.");
		return;
	}
	if (!(process.rank_place = locate_rank()))
		link_note(
			"Operators have no shapes: acu cannot read the tensors of this release of "
			"PyTorch.");
	forward.scopes[SCOPE_FUNCTION] = backward.scopes[SCOPE_BACKWARD_FUNCTION] = true;
	forward.needs_inputs = process.rank_place != 0;
	process.handles[0] = process.functions.add_callback(forward);
	process.handles[1] = process.functions.add_callback(backward);
}

void torch_observe(const struct torch_observer *observer)
{
	if (process.is_found)
		return;

	uint64_t generation = native_stack_generation();
	if (atomic_exchange(&process.searched_generation, generation) == generation ||
	    !native_stack_has_library(LIBRARY) || atomic_exchange(&process.is_found, true))
		return;

	/* The handle is kept, so that the library stays. */
	process.observer = observer;
	add_callbacks(dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD));
}

void torch_stop_observing(void)
{
	for (size_t i = 0; i < COUNT_OF(process.handles); i++) {
		uint64_t handle = atomic_exchange(&process.handles[i], 0);

		if (handle)
			process.functions.remove_callback(handle);
	}
	process.searched_generation = 0;
	process.is_found = false;
}

/* Its accessors may throw or call into Python, so the fields are read as they are. */
static void add_tensor(struct shapes *shapes, const int64_t *fields)
{
	uint64_t rank = fields[0], elements = 1;

	if (rank > RANK_MAX || shapes->count + 2 + rank > SHAPE_WORDS_MAX) {
		shapes->has_more = true;
		return;
	}

	const int64_t *sizes = rank > INLINE_RANK_MAX ? (const int64_t *)fields[TENSOR_SIZES]
						      : fields + TENSOR_SIZES;
	int64_t *words = shapes->words + shapes->count;
	for (size_t i = 0; i < rank; i++)
		elements *= words[2 + i] = sizes[i];

	/* Nested and symbolic tensors keep their sizes elsewhere. */
	bool is_plain = elements == (uint64_t)fields[TENSOR_ELEMENTS];
	words[0] = (uint16_t)fields[TENSOR_TYPE];
	words[1] = is_plain ? (int64_t)rank : UNKNOWN_RANK;
	shapes->count += 2 + is_plain * rank;
}

void torch_read_shapes(const struct torch_call *call, struct shapes *shapes)
{
	const int64_t *inputs = (const int64_t *)call->record + process.sequence_place + 1;
	const struct value *values = (const struct value *)inputs[0];
	int64_t count = process.rank_place && !call->is_backward ? inputs[1] : 0;

	shapes->count = 0;
	shapes->has_more = false;
	for (int64_t i = 0; i < count && !shapes->has_more; i++)
		if (values[i].tag == TAG_TENSOR &&
		    values[i].tensor != process.functions.undefined_tensor)
			add_tensor(shapes, values[i].tensor + process.rank_place);
}

void torch_describe_shapes(const struct shapes *shapes, struct description *description)
{
	for (size_t at = 0; at < shapes->count;) {
		uint64_t type = shapes->words[at];
		int64_t rank = shapes->words[at + 1];

		if (at)
			description_append(description, " ", 1);
		at += 2;
		if (type < COUNT_OF(type_names) && type_names[type])
			description_append_text(description, type_names[type]);
		description_append_text(description, rank == UNKNOWN_RANK ? "[?" : "[");
		for (int64_t i = 0; i < rank; i++) {
			if (i)
				description_append(description, ",", 1);
			description_append_number(description, shapes->words[at++]);
		}
		description_append(description, "]", 1);
	}
	if (shapes->has_more)
		description_append_text(description, " ...");
}
