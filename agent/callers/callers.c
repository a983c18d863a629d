#include "agent/callers/callers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "agent/callers/module_names.h"
#include "agent/callers/native_stack.h"
#include "agent/callers/operators.h"
#include "agent/callers/python_objects.h"
#include "proto/support/clock.h"

struct thread {
	struct operators operators;
	struct number_map modules;
	struct native_places places;
	struct description description;
};

static struct {
	pthread_once_t once;
	pthread_key_t thread_key;
	bool has_key;
	atomic_bool is_on;
	const struct operator_sink *_Atomic sink;
	/* The threads that are in the sink. */
	atomic_uint sink_users;
} process = { .once = PTHREAD_ONCE_INIT };

static void thread_destroy(void *data)
{
	struct thread *thread = data;

	number_map_clear(&thread->modules, free);
	native_places_finish(&thread->places);
	free(thread);
}

/* NULL without memory. */
static struct thread *this_thread(void)
{
	struct thread *thread = pthread_getspecific(process.thread_key);

	if (!thread && (thread = calloc(1, sizeof(*thread))) &&
	    pthread_setspecific(process.thread_key, thread)) {
		free(thread);
		return NULL;
	}
	return thread;
}

static void copy_place(const Acu__Caller *forward, struct description *description)
{
	description_begin(description, FIELD_LINE);
	description_append_number(description, forward->line);
	description_add(description, FIELD_FILE, forward->file);
	description_begin(description, forward->is_native ? FIELD_SYMBOL : FIELD_FUNCTION);
	description_append_text(description, forward->function);
}

/*
 * A backward pass has the line and the module of its forward call, unless it has called the user's
 * code itself, as for a custom function or a checkpoint.
 */
static const Acu__Caller *identify(struct thread *thread, const char *kernel)
{
	const struct open_operator *backward = operators_find_backward(&thread->operators);
	const Acu__Caller *forward = backward ? backward->forward : NULL;
	struct description *description = &thread->description;
	struct python_stack stack;

	python_stack_read(&stack, forward ? backward->outer_frame : NULL);
	description->length = 0;
	if (forward && stack.authorship != BY_USER && *forward->file)
		copy_place(forward, description);
	else if (stack.authorship != BY_NOBODY)
		python_stack_describe_line(&stack, description);
	else if (!python.is_initialized || (python.layout && !thread->operators.depth))
		native_stack_describe(&thread->places, kernel, description);
	if (stack.module_count)
		module_names_describe(&thread->modules, &stack, description);
	else if (forward)
		description_add(description, FIELD_MODULE, forward->module);
	operators_describe(&thread->operators, caller_table_has_room_for_shapes(), description);
	return caller_table_intern(description);
}

static void on_operator_begin(const struct torch_call *call)
{
	int saved_errno = errno;
	struct thread *thread = process.is_on ? this_thread() : NULL;
	struct open_operator *pushed = thread ? operators_push(&thread->operators, call) : NULL;

	if (pushed && call->node && !call->is_backward)
		operators_remember_forward(call->node, identify(thread, NULL));
	if (pushed)
		pushed->start_ns = process.sink ? clock_now_ns() : 0;
	errno = saved_errno;
}

static void report(struct thread *thread, const struct open_operator *ended)
{
	int64_t end_ns = clock_now_ns();

	/* In this order, callers_stop() either is seen here or waits for this thread. */
	process.sink_users++;

	const struct operator_sink *sink = process.sink;
	if (sink && sink->is_on())
		sink->add(&(struct ended_operator){
			ended->name, caller_id(identify(thread, NULL)),
			ended->node ? 2 * ended->node + ended->is_backward : 0, ended->start_ns,
			end_ns });
	process.sink_users--;
}

static void on_operator_end(const void *record)
{
	struct thread *thread = pthread_getspecific(process.thread_key);
	struct open_operator *ended =
		thread ? operators_unwind_to(&thread->operators, record) : NULL;
	int saved_errno = errno;

	if (!ended)
		return;
	if (ended->start_ns && !ended->is_repeat &&
	    (ended->has_launched || thread->operators.depth == 1))
		report(thread, ended);
	thread->operators.depth--;
	errno = saved_errno;
}

static const struct torch_observer observer = { on_operator_begin, on_operator_end };

/* Our locks may be held there for good. */
static void stop_in_child(void)
{
	process.is_on = false;
	process.sink = NULL;
	process.sink_users = 0;
}

static void set_up(void)
{
	process.has_key = !pthread_key_create(&process.thread_key, thread_destroy);
	pthread_atfork(NULL, NULL, stop_in_child);
}

void callers_start(const struct operator_sink *sink)
{
	pthread_once(&process.once, set_up);
	if (!process.has_key)
		return;
	python_objects_bind();
	caller_table_begin_session();
	process.sink = sink;
	process.is_on = true;
	torch_observe(&observer);
}

void callers_stop(void)
{
	if (!atomic_exchange(&process.is_on, false))
		return;
	process.sink = NULL;
	torch_stop_observing();
	while (process.sink_users)
		clock_sleep_ns(NS_PER_MS);
}

bool callers_are_on(void)
{
	return process.is_on;
}

void callers_look_for_torch(void)
{
	if (process.is_on)
		torch_observe(&observer);
}

const Acu__Caller *callers_find(const char *kernel)
{
	struct thread *thread = process.is_on ? this_thread() : NULL;

	if (!thread)
		return NULL;
	for (size_t i = 0; i < thread->operators.depth; i++)
		thread->operators.stack[i].has_launched = true;
	return identify(thread, kernel);
}
