#include "tests/doubles/driver_queue.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/clock.h"

/* A stream that holds this much makes the caller wait for its oldest work. */
#define QUEUE_DEPTH 1024
#define RETRY_NS (100 * NS_PER_US)

struct entry {
	struct work work;
	struct origin origin;
	struct position earlier;
	struct entry *next;
};

static struct stream {
	/* NULL while the slot is free. */
	CUcontext context;
	/* NULL once it is destroyed. */
	CUstream handle;
	/* Of a per-thread default stream. */
	pid_t thread;
	/* It takes turns with the legacy default stream. */
	bool is_blocking;
	struct position end;
	struct entry *first;
	struct entry *last;
} streams[STREAMS_MAX];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct position done;
/* One thread at a time runs work, without the lock. */
static bool is_running;
static unsigned seed;
static bool is_eager;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

static void continue_in_child(void)
{
	is_running = false;
	drop_lock();
}

__attribute__((constructor)) static void set_up(void)
{
	const char *setting = getenv("DOUBLE_SEED");

	seed = setting ? strtoul(setting, NULL, 10) : 0;
	is_eager = getenv("DOUBLE_EAGER");
	pthread_atfork(take_lock, drop_lock, continue_in_child);
}

static void merge(struct position *into, const struct position *other)
{
	for (size_t i = 0; i < STREAMS_MAX; i++)
		if (into->counts[i] < other->counts[i])
			into->counts[i] = other->counts[i];
}

static bool is_reached(const struct position *position)
{
	for (size_t i = 0; i < STREAMS_MAX; i++)
		if (done.counts[i] < position->counts[i])
			return false;
	return true;
}

/* A slot's count goes on where its last stream left it, so that old positions stay reached. */
static struct stream *open_stream(CUstream handle, pid_t thread, bool is_blocking)
{
	for (size_t i = 0; i < STREAMS_MAX; i++) {
		if (streams[i].handle || streams[i].first)
			continue;
		streams[i] = (struct stream){ context_current(), handle, thread, is_blocking,
					      .end.counts = { 0 } };
		streams[i].end.counts[i] = done.counts[i];
		return &streams[i];
	}
	return NULL;
}

static struct stream *find(CUstream handle)
{
	bool is_default = (uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD;
	pid_t thread = handle == CU_STREAM_PER_THREAD ? gettid() : 0;

	if (!handle)
		handle = CU_STREAM_LEGACY;
	for (struct stream *stream = streams; stream < streams + STREAMS_MAX; stream++)
		if (stream->handle == handle && stream->thread == thread &&
		    (!is_default || stream->context == context_current()))
			return stream;
	return is_default && context_current() ? open_stream(handle, thread, true) : NULL;
}

/* Finds the stream, and puts what it gets next behind what the legacy default stream demands. */
static struct stream *find_in_turn(CUstream handle)
{
	struct stream *stream = find(handle);

	if (!stream || !stream->is_blocking)
		return stream;
	for (const struct stream *other = streams; other < streams + STREAMS_MAX; other++)
		if (other->context == stream->context && other->is_blocking &&
		    (stream->handle == CU_STREAM_LEGACY || other->handle == CU_STREAM_LEGACY))
			merge(&stream->end, &other->end);
	return stream;
}

CUresult queue_create_stream(CUstream *handle, bool is_blocking)
{
	static uintptr_t last_handle = (uintptr_t)CU_STREAM_PER_THREAD;

	if (context_status())
		return context_status();
	take_lock();
	*handle = (CUstream)++last_handle;

	const struct stream *stream = open_stream(*handle, 0, is_blocking);
	drop_lock();
	return stream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult queue_destroy_stream(CUstream handle)
{
	take_lock();

	struct stream *stream = handle ? find(handle) : NULL;
	if (stream)
		stream->handle = NULL;
	drop_lock();
	return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult queue_context_of(CUstream handle, CUcontext *context)
{
	take_lock();

	const struct stream *stream = find(handle);
	*context = stream ? stream->context : NULL;
	drop_lock();
	return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult queue_add(CUstream handle, struct work work)
{
	struct position oldest = { 0 };

	take_lock();

	struct stream *stream = find_in_turn(handle);
	struct entry *entry = stream ? malloc(sizeof(*entry)) : NULL;
	if (entry) {
		size_t index = stream - streams;

		*entry = (struct entry){ work, current_origin, stream->end, NULL };
		*(stream->first ? &stream->last->next : &stream->first) = entry;
		stream->last = entry;
		if (++stream->end.counts[index] - done.counts[index] > QUEUE_DEPTH) {
			oldest = stream->first->earlier;
			oldest.counts[index]++;
		}
	}
	drop_lock();
	queue_wait(&oldest);
	if (is_eager)
		queue_poll_context(NULL);
	return entry ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult queue_mark(CUstream handle, const struct position *earlier, struct position *end)
{
	take_lock();

	struct stream *stream = find_in_turn(handle);
	if (stream && earlier)
		merge(&stream->end, earlier);
	if (stream && end)
		*end = stream->end;
	drop_lock();
	return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

void queue_add_barrier(CUcontext context)
{
	const struct position earlier = queue_end_of_context(context);

	take_lock();
	for (struct stream *stream = streams; stream < streams + STREAMS_MAX; stream++)
		if (stream->context == context)
			merge(&stream->end, &earlier);
	drop_lock();
}

struct position queue_end_of_context(CUcontext context)
{
	struct position end = { 0 };

	take_lock();
	for (const struct stream *stream = streams; stream < streams + STREAMS_MAX; stream++)
		if (!context || stream->context == context)
			merge(&end, &stream->end);
	drop_lock();
	return end;
}

static struct stream *choose_stream(const struct position *goal)
{
	struct stream *ready[STREAMS_MAX];
	size_t count = 0;

	for (size_t i = 0; i < STREAMS_MAX; i++) {
		const struct entry *entry = streams[i].first;

		if (entry && done.counts[i] < goal->counts[i] && is_reached(&entry->earlier) &&
		    (!entry->work.awaited || *entry->work.awaited == entry->work.awaited_value))
			ready[count++] = &streams[i];
	}
	return count ? ready[rand_r(&seed) % count] : NULL;
}

static void log_work(const struct work *work)
{
	const char *path = getenv("DOUBLE_WORK_LOG");
	FILE *log = path ? fopen(path, "ae") : NULL;

	if (log && (work->node.kernel || work->node.fill.width))
		fprintf(log, "%s\n", work->node.kernel ? work->node.kernel->name : "fill");
	if (log)
		fclose(log);
}

static void run(const struct entry *entry)
{
	const struct work *work = &entry->work;
	const CUDA_MEMSET_NODE_PARAMS *fill = &work->node.fill;

	log_work(work);
	if (work->node.kernel)
		node_execute(&work->node, work->is_in_graph, entry->origin);
	for (size_t i = 0; i < fill->width; i++)
		memcpy((char *)fill->dst + i * fill->elementSize, &fill->value, fill->elementSize);
	if (work->copy.size)
		memmove(work->copy.to, work->copy.from, work->copy.size);
	if (work->function)
		work->function(work->argument);
}

bool queue_poll(const struct position *goal)
{
	struct stream *stream;

	take_lock();
	while (!is_running && (stream = choose_stream(goal))) {
		struct entry *entry = stream->first;

		is_running = true;
		drop_lock();
		if (!stream->context->has_faulted)
			run(entry);
		take_lock();
		is_running = false;
		done.counts[stream - streams]++;
		stream->first = entry->next;
		if (entry->work.copy.is_staged)
			free((void *)entry->work.copy.from);
		free(entry);
	}

	bool has_arrived = is_reached(goal);
	drop_lock();
	return has_arrived;
}

void queue_wait(const struct position *goal)
{
	while (!queue_poll(goal))
		clock_sleep_ns(RETRY_NS);
}

CUresult queue_wait_for_stream(CUstream handle)
{
	struct position end;
	CUresult result = queue_mark(handle, NULL, &end);

	if (result)
		return result;
	queue_wait(&end);
	return context_status();
}

void queue_wait_for_context(CUcontext context)
{
	const struct position end = queue_end_of_context(context);

	queue_wait(&end);
}

void queue_poll_context(CUcontext context)
{
	const struct position end = queue_end_of_context(context);

	queue_poll(&end);
}

void queue_end_context(CUcontext context)
{
	queue_wait_for_context(context);
	take_lock();
	for (struct stream *stream = streams; stream < streams + STREAMS_MAX; stream++)
		if (stream->context == context)
			*stream = (struct stream){ 0 };
	drop_lock();
}
