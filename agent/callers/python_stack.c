#include "agent/callers/python_stack.h"

#include <string.h>

#include "agent/callers/python_objects.h"
#include "proto/support/macros.h"

#define FRAMES_MAX 1024
/* From this owner on, a frame only marks an entry into the interpreter. */
#define OWNED_BY_C 3
#define CELL_CONTENT_OFFSET 16
#define PACKAGES "-packages/"

static const char *const frameworks[] = {
	"torch/",    "triton/", "cupy/",  "cupyx/", "cupy_backends/", "jax/",        "jaxlib/",
	"pyopencl/", "pycuda/", "numba/", "cuda/",  "numba_cuda/",    "tensorflow/", "warp/",
};

static bool begins_with(const char *text, const char *start)
{
	while (*start && *text == *start)
		text++, start++;
	return !*start;
}

static enum authorship authorship_of(const char *file)
{
	const char *package = strstr(file, PACKAGES);

	if (*file == '<')
		return begins_with(file, "<frozen ") || begins_with(file, "<eval_with_key") ||
				       begins_with(file, "<pyopencl") ||
				       begins_with(file, "<generated")
			       ? BY_FRAMEWORK
			       : BY_TYPING;
	for (size_t i = 0; package && i < COUNT_OF(frameworks); i++)
		if (begins_with(package + strlen(PACKAGES), frameworks[i]))
			return BY_FRAMEWORK;
	if (package)
		return BY_PACKAGE;
	if (strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
	    strstr(file, "/torchinductor_") || strstr(file, "/torch_compile_cache/") ||
	    strstr(file, "/torch/nn/modules/"))
		return BY_FRAMEWORK;

	/* An installed command only starts its package. */
	const char *command = strstr(file, "/bin/");
	return command && !strpbrk(command + strlen("/bin/"), "./") ? BY_FRAMEWORK : BY_USER;
}

static enum authorship authorship_of_code(const char *code)
{
	const char *file = python_pointer(code, python.layout->code.file);
	const char *ascii = python_ascii(file);

	if (ascii)
		return authorship_of(ascii);

	struct description encoded;
	encoded.length = 0;
	description_begin(&encoded, FIELD_FILE);
	python_append(&encoded, file);
	return authorship_of(encoded.text + 1);
}

static int line_of(const char *frame, const char *code)
{
	const struct python_layout *layout = python.layout;
	const void *field = frame + layout->frame.instruction;

	if (layout->minor >= 11)
		return python.line_of(code, (int)(*(const char *const *)field - code -
						  layout->code.instructions));
	return python.line_of(code, *(const int *)field * (layout->minor == 10 ? 2 : 1));
}

/* The `self` of Module.__call__(), which has had two names; or NULL. */
static const char *module_of(const char *frame, const char *code)
{
	const char *name = python_ascii(python_pointer(code, python.layout->code.name));

	if (!name || *name != '_' ||
	    (strcmp(name, "_wrapped_call_impl") != 0 && strcmp(name, "_call_impl") != 0))
		return NULL;

	const char *file = python_ascii(python_pointer(code, python.layout->code.file));
	const char *self = python_pointer(frame, python.layout->frame.locals);
	if (!self || (file && !strstr(file, "nn/modules/module.py")))
		return NULL;
	return python_pointer(self, PYTHON_TYPE_OFFSET) == python.cell_type
		       ? python_pointer(self, CELL_CONTENT_OFFSET)
		       : self;
}

static void add_module(struct python_stack *stack, const char *module)
{
	size_t count = stack->module_count;

	if (module && count < MODULE_DEPTH_MAX && !(count && stack->modules[count - 1] == module))
		stack->modules[stack->module_count++] = module;
}

const char *python_stack_top(void)
{
	const struct python_layout *layout = python.layout;
	/* Once the interpreter shuts down, it frees the frames of threads that still run. */
	const char *holder = layout && python.is_initialized() ? python.own_thread() : NULL;

	if (holder && layout->thread.cframe)
		holder = python_pointer(holder, layout->thread.cframe);
	return holder ? python_pointer(holder, layout->thread.frame) : NULL;
}

void python_stack_read(struct python_stack *stack, const char *outer)
{
	const struct python_layout *layout = python.layout;
	const char *frame = python_stack_top();

	stack->authorship = BY_NOBODY;
	stack->module_count = 0;
	for (int depth = 0; frame && frame != outer && depth < FRAMES_MAX;
	     frame = python_pointer(frame, layout->frame.back), depth++) {
		if (layout->frame.owner && frame[layout->frame.owner] >= OWNED_BY_C)
			continue;

		const char *code = python_pointer(frame, layout->frame.code);
		if (!code || python_pointer(code, PYTHON_TYPE_OFFSET) != python.code_type)
			continue;
		add_module(stack, module_of(frame, code));

		enum authorship own = stack->authorship ? authorship_of_code(code) : BY_NOBODY;
		int line = own < stack->authorship ? line_of(frame, code) : 0;
		if (line > 0) {
			stack->authorship = own;
			stack->code = code;
			stack->line = line;
		}
	}
}

void python_stack_describe_line(const struct python_stack *stack, struct description *description)
{
	description_begin(description, FIELD_LINE);
	description_append_number(description, stack->line);
	description_begin(description, FIELD_FILE);
	python_append(description, python_pointer(stack->code, python.layout->code.file));
	description_begin(description, FIELD_FUNCTION);
	python_append(description, python_pointer(stack->code, python.layout->code.name));
}
