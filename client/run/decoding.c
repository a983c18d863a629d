#include "client/run/decoding.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "client/base/notice.h"
#include "client/base/signals.h"
#include "client/connection/daemon.h"
#include "client/report/source_text.h"
#include "decoding.pb-c.h"
#include "proto/channel.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"
#include "proto/support/prefixes.h"

#define LIMIT_VARIABLE "ACU_DECODE_SECONDS"
#define DEFAULT_LIMIT_SECONDS 60
#define QUIET_SECONDS 2
#define JOBS_MAX 16
/* While the program runs, each job has this many cores to it. */
#define CORES_PER_EARLY_JOB 4
/* A disassembler takes about as long to start as to list this many. */
#define JOB_FUNCTIONS_MAX 16

#define IMPORTED_MAX_BYTES (64UL << 20)

/* One child, at work on some functions of one binary. It is idle while it has no channel. */
struct job {
	struct decoding *decoding;
	GPid pid;
	struct channel *channel;
	const struct used_function *functions[JOB_FUNCTIONS_MAX];
	size_t function_count;
	Acu__DecodedFunction *answers[JOB_FUNCTIONS_MAX];
};

struct decoding {
	struct recording *recording;
	const char *folder;
	struct event_base *loop;
	/* Of struct used_function. Those before `next` have been given to jobs. */
	GPtrArray *functions;
	guint next;
	struct job jobs[JOBS_MAX];
	/* How many may run at a time, and the pids of those that do. */
	unsigned width;
	GArray *pids;
	/* Why the rest is left undone, or NULL. */
	const char *why_stopped;

	/* Each source file gets one record, with its text if that is wanted. */
	bool imports_sources;
	/* By size and path. */
	GHashTable *file_ids;
	size_t imported_bytes;
	unsigned left_out_count;
	/* The first that could not be imported, and why. */
	char *first_left_out;
};

static void record_file(struct decoding *decoding, Acu__SourceFile file)
{
	g_autoptr(GError) error = NULL;
	/* Even if it is not imported, its checksum will tell a page whether it has changed. */
	g_autofree char *text = source_text_read(&file, &error);

	if (text && strlen(text) > IMPORTED_MAX_BYTES - decoding->imported_bytes)
		failure_set(&error, "a report takes at most %lu MiB of sources",
			    IMPORTED_MAX_BYTES >> 20);
	if (decoding->imports_sources && text && !error) {
		file.text = text;
		decoding->imported_bytes += strlen(text);
	} else if (decoding->imports_sources && !decoding->left_out_count++) {
		decoding->first_left_out = g_strdup_printf("%s: %s", file.path, error->message);
	}
	recording_add(decoding->recording, RECORD(SOURCE_FILE, source_file, &file));
}

/* The build folder in "build/../a.cu" may be gone by the time that a page wants the file. */
static char *resolve(const char *path)
{
	char *real = realpath(path, NULL);

	if (real)
		return real;
	return g_path_is_absolute(path) ? g_canonicalize_filename(path, NULL) : g_strdup(path);
}

/* Records a file that is new. `compiled` has the path and the size that the binary gives. */
static uint32_t id_of_file(struct decoding *decoding, const Acu__SourceFile *compiled)
{
	g_autofree char *path = resolve(compiled->path);
	g_autofree char *key = g_strdup_printf("%" PRIu64 " %s", compiled->size, path);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(decoding->file_ids, key));
	Acu__SourceFile file = *compiled;

	if (id)
		return id;
	file.id = g_hash_table_size(decoding->file_ids) + 1;
	file.path = path;
	g_hash_table_insert(decoding->file_ids, g_steal_pointer(&key), GUINT_TO_POINTER(file.id));
	record_file(decoding, file);
	return file.id;
}

static void renumber_files(struct decoding *decoding, Acu__DecodedFunction *answer)
{
	Acu__Code *code = answer->code;

	for (size_t i = 0; i < answer->n_files; i++)
		answer->files[i]->id = id_of_file(decoding, answer->files[i]);
	for (size_t i = 0; i < code->n_files; i++)
		code->files[i] = code->files[i] && code->files[i] <= answer->n_files
					 ? answer->files[code->files[i] - 1]->id
					 : 0;
}

static void record_code(struct decoding *decoding, const struct used_function *function,
			Acu__DecodedFunction *answer, const char *why_missing)
{
	Acu__Code code = ACU__CODE__INIT;

	if (answer) {
		renumber_files(decoding, answer);
		code = *answer->code;
	}
	code.binary = function->binary;
	code.function = function->id;
	if (!code.n_assembly && !*code.why_no_assembly)
		code.why_no_assembly = (char *)why_missing;
	if (!code.n_lines && !*code.why_no_lines)
		code.why_no_lines = (char *)why_missing;
	recording_add(decoding->recording, RECORD(CODE, code, &code));
}

static void record_job(struct job *job, const char *why_missing)
{
	for (size_t i = 0; i < job->function_count; i++) {
		record_code(job->decoding, job->functions[i], job->answers[i], why_missing);
		g_clear_pointer(&job->answers[i], message_free);
	}
}

static void end_job(struct job *job, const char *why_missing)
{
	GArray *pids = job->decoding->pids;

	g_clear_pointer(&job->channel, channel_destroy);
	daemon_wait(job->pid);
	for (guint i = pids->len; i > 0; i--)
		if (g_array_index(pids, pid_t, i - 1) == job->pid)
			g_array_remove_index_fast(pids, i - 1);
	record_job(job, why_missing);
}

static int on_answer(void *owner, void *message)
{
	const Acu__DecodedFunction *answer = message;
	struct job *job = owner;

	for (size_t i = 0; answer->code && i < job->function_count; i++) {
		if (job->functions[i]->id != answer->code->function)
			continue;
		message_free(job->answers[i]);
		job->answers[i] = message_copy(&answer->base);
		return 0;
	}
	return -EPROTO;
}

static void start_jobs(struct decoding *decoding);

static void on_job_end(void *owner, int error)
{
	struct job *job = owner;

	if (error)
		kill(-job->pid, SIGKILL);
	end_job(job, "the process that read its binary crashed");
	start_jobs(job->decoding);
}

static void send_request(const struct job *job)
{
	g_autofree char *path = g_strdup_printf("%s/" BINARY_FILE_FORMAT, job->decoding->folder,
						job->functions[0]->binary);
	Acu__Function functions[JOB_FUNCTIONS_MAX], *list[JOB_FUNCTIONS_MAX];
	Acu__DecodeRequest request = ACU__DECODE_REQUEST__INIT;

	for (size_t i = 0; i < job->function_count; i++) {
		acu__function__init(list[i] = &functions[i]);
		functions[i].id = job->functions[i]->id;
		functions[i].mangled = (char *)job->functions[i]->symbol;
	}
	request.backend = (char *)job->functions[0]->backend;
	request.path = path;
	request.n_functions = job->function_count;
	request.functions = list;
	request.n_prefixes = prefixes_list()->len;
	request.prefixes = (char **)prefixes_list()->pdata;
	channel_send(job->channel, &request.base);
}

static void start_job(struct decoding *decoding, struct job *job)
{
	static const struct channel_handlers handlers = { &acu__decoded_function__descriptor,
							  on_answer, on_job_end };
	struct used_function **rest =
		(struct used_function **)decoding->functions->pdata + decoding->next;
	size_t most = MIN(decoding->functions->len - decoding->next, JOB_FUNCTIONS_MAX);
	g_autoptr(GError) error = NULL;

	*job = (struct job){ .decoding = decoding };
	for (size_t i = 0; i < most && rest[i]->binary == rest[0]->binary; i++)
		job->functions[job->function_count++] = rest[i];
	decoding->next += job->function_count;

	int fd = daemon_spawn("--decode", &job->pid, &error);
	if (fd < 0) {
		record_job(job, error->message);
		return;
	}
	job->channel = channel_create(decoding->loop, fd, &handlers, job);
	g_array_append_val(decoding->pids, job->pid);
	send_request(job);
}

static void start_jobs(struct decoding *decoding)
{
	for (struct job *job = decoding->jobs; job < decoding->jobs + decoding->width; job++)
		while (!job->channel && decoding->next < decoding->functions->len &&
		       !decoding->why_stopped && !decoding->recording->has_failed)
			start_job(decoding, job);
}

static int compare_functions(const void *first, const void *second)
{
	const struct used_function *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->key > b->key) - (a->key < b->key);
}

void decoding_advance(struct decoding *decoding)
{
	GPtrArray *functions = decoding->functions;

	if (decoding->next == functions->len)
		return;
	/* A job takes the neighbours that share a binary. */
	qsort(functions->pdata + decoding->next, functions->len - decoding->next,
	      sizeof(*functions->pdata), compare_functions);
	start_jobs(decoding);
}

static void give_up_on_rest(struct decoding *decoding)
{
	for (struct job *job = decoding->jobs; job < decoding->jobs + JOBS_MAX; job++) {
		if (!job->channel)
			continue;
		kill(-job->pid, SIGKILL);
		end_job(job, decoding->why_stopped);
	}
	for (; decoding->next < decoding->functions->len; decoding->next++)
		record_code(decoding, decoding->functions->pdata[decoding->next], NULL,
			    decoding->why_stopped);
	notice(NOTICE_WARNING, "Some assembly or source lines are missing: %s.",
	       decoding->why_stopped);
}

static void on_signal(int fd, short events, void *data)
{
	(void)events;
	if (signals_take_interruption(fd))
		((struct decoding *)data)->why_stopped = "decoding was interrupted";
}

static void on_limit(int fd, short events, void *data)
{
	(void)fd, (void)events;
	((struct decoding *)data)->why_stopped = "decoding ran out of time; raise " LIMIT_VARIABLE;
}

static void on_long_wait(int fd, short events, void *unused)
{
	(void)fd, (void)events, (void)unused;
	notice(NOTICE_PROGRESS, "Reading assembly and source lines (Ctrl-C skips the rest)");
}

static struct timeval time_limit(void)
{
	const char *chosen = g_getenv(LIMIT_VARIABLE);
	guint64 seconds = DEFAULT_LIMIT_SECONDS;

	if (chosen && *chosen &&
	    !g_ascii_string_to_unsigned(chosen, 10, 1, INT_MAX, &seconds, NULL)) {
		seconds = DEFAULT_LIMIT_SECONDS;
		notice(NOTICE_WARNING,
		       LIMIT_VARIABLE " is not a whole number from 1, so %d is used.",
		       DEFAULT_LIMIT_SECONDS);
	}
	return (struct timeval){ .tv_sec = (time_t)seconds };
}

static void run_within_limit(struct decoding *decoding, int signal_fd)
{
	struct event_base *loop = decoding->loop;
	struct event *signals =
		event_new(loop, signal_fd, EV_READ | EV_PERSIST, on_signal, decoding);
	struct event *limit = evtimer_new(loop, on_limit, decoding);
	struct event *long_wait = evtimer_new(loop, on_long_wait, NULL);
	struct timeval patience = time_limit();

	event_add(signals, NULL);
	evtimer_add(limit, &patience);
	evtimer_add(long_wait, &(struct timeval){ .tv_sec = QUIET_SECONDS });
	/* With two at the least, one that hangs does not hold up all the others. */
	decoding->width = CLAMP(g_get_num_processors(), 2, JOBS_MAX);
	decoding_advance(decoding);
	while (decoding->pids->len && !decoding->why_stopped)
		event_base_loop(loop, EVLOOP_ONCE);
	if (decoding->why_stopped)
		give_up_on_rest(decoding);
	event_free(long_wait);
	event_free(limit);
	event_free(signals);
}

struct decoding *decoding_create(struct recording *recording, struct event_base *loop,
				 const char *folder, bool imports_sources, GArray *pids)
{
	struct decoding *decoding = g_new(struct decoding, 1);

	*decoding = (struct decoding){
		recording,
		folder,
		loop,
		.functions = recording->used_code.functions,
		.width = MAX(MIN(g_get_num_processors(), JOBS_MAX) / CORES_PER_EARLY_JOB, 1),
		.pids = pids,
		.why_stopped =
			folder ? NULL : "acu could not make a folder in $TMPDIR, /tmp or /dev/shm",
		.imports_sources = imports_sources,
		.file_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	return decoding;
}

void decoding_complete(struct decoding *decoding, int signal_fd)
{
	if (decoding->pids->len || decoding->next < decoding->functions->len)
		run_within_limit(decoding, signal_fd);
	if (decoding->left_out_count) {
		g_autofree char *text = g_strdup_printf(
			"%u of %u source files could not be imported, such as %s.",
			decoding->left_out_count, g_hash_table_size(decoding->file_ids),
			decoding->first_left_out);
		Acu__Note note = ACU__NOTE__INIT;

		note.text = text;
		recording_add(decoding->recording, RECORD(NOTE, note, &note));
	}
	g_free(decoding->first_left_out);
	g_hash_table_unref(decoding->file_ids);
	g_free(decoding);
}
