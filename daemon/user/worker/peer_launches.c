#include "daemon/user/worker/peer_launches.h"

#include <errno.h>

#include "daemon/base/process.h"
#include "daemon/user/passes/source_values.h"
#include "daemon/user/passes/window.h"
#include "proto/protocol.h"

int peer_on_function(struct peer *peer, const Acu__FunctionName *name)
{
	struct session *session = peer->session;
	Acu__NameVerdict verdict;

	if (name->id != peer->functions->len)
		return -EPROTO;

	const Acu__Function *function = recorder_function(session->recorder, name->mangled);
	g_ptr_array_add(peer->functions, (void *)function);
	filter_stats_add_function(&session->filter_stats, function);
	if (!launch_filter_judge_name(&session->filter_stats.filter, function, &verdict))
		recorder_note(session->recorder, false,
			      "The regular expression takes more than %d steps on some names, "
			      "which therefore do not match.",
			      PATTERN_MATCH_LIMIT);
	return TELL_AGENT(peer->channel, VERDICT, verdict, &verdict);
}

static bool identify(const struct peer *peer, const Acu__Launch *launch,
		     struct finished_launch *finished)
{
	const GPtrArray *devices = peer->session->devices;

	if (launch->device >= devices->len || launch->function >= peer->functions->len ||
	    launch->ranges > peer->range_lists->len)
		return false;
	*finished = (struct finished_launch){
		.device = devices->pdata[launch->device],
		.function = peer->functions->pdata[launch->function],
		.ranges = launch->ranges ? peer->range_lists->pdata[launch->ranges - 1] : NULL,
		.measurement = { .launch = launch, .missing_reason = launch->missing_reason },
		.passes = launch->duration_ns != 0,
	};
	return true;
}

static int compare_ids(const void *left, const void *right, void *unused)
{
	(void)unused;
	return (left > right) - (left < right);
}

GTree *peer_create_begun_launches(void)
{
	return g_tree_new_full(compare_ids, NULL, NULL, message_free);
}

static gboolean record_begun(void *id, void *launch, void *data)
{
	struct peer *peer = data;
	struct finished_launch finished;
	(void)id;

	if (identify(peer, launch, &finished)) {
		finished.measurement.missing_reason = "the process ended before it was timed";
		intake_add(&peer->intake, finished, NULL);
	}
	return false;
}

void peer_finish_begun_launches(struct peer *peer)
{
	g_tree_foreach(peer->begun_launches, record_begun, peer);
	g_tree_unref(peer->begun_launches);
}

int peer_on_batch(struct peer *peer, const Acu__LaunchBatch *batch)
{
	GTree *begun = peer->begun_launches;
	struct finished_launch finished;

	for (size_t i = 0; i < batch->n_begun && g_tree_nnodes(begun) < WINDOW_LAUNCHES_MAX; i++)
		g_tree_insert(begun, GUINT_TO_POINTER(batch->begun[i]->begun_id),
			      message_copy(&batch->begun[i]->base));
	g_tree_remove(begun, GUINT_TO_POINTER(batch->cancelled));
	for (size_t i = 0; i < batch->n_launches; i++) {
		if (!identify(peer, batch->launches[i], &finished))
			return -EPROTO;
		g_tree_remove(begun, GUINT_TO_POINTER(batch->launches[i]->begun_id));
		intake_add(&peer->intake, finished, NULL);
	}
	peer->outstanding = batch->outstanding;
	return batch->n_launches ? peer_acknowledge_when_stored(peer) : 0;
}

int peer_on_window_launch(struct peer *peer, const Acu__Launch *launch)
{
	struct finished_launch finished;

	return identify(peer, launch, &finished) ? window_add_launch(&peer->window, &finished)
						 : -EPROTO;
}

int peer_on_window_launches(struct peer *peer, const uint8_t *bytes, size_t size)
{
	auto_message Acu__LaunchBatch *batch =
		message_unpack(&acu__launch_batch__descriptor, bytes, size);
	int error = batch ? 0 : -EPROTO;

	peer->received_buffers++;
	for (size_t i = 0; !error && i < batch->n_launches; i++)
		error = peer_on_window_launch(peer, batch->launches[i]);
	return error;
}

void peer_take_unsent_launches(struct peer *peer)
{
	struct launch_buffer buffer;

	if (!peer->launch_buffer)
		return;
	memcpy(&buffer, peer->launch_buffer, sizeof(buffer));
	if (buffer.sent_count == peer->received_buffers && buffer.size <= sizeof(buffer.bytes))
		peer_on_window_launches(peer, buffer.bytes, buffer.size);
}

int peer_on_source_values(struct peer *peer, const Acu__SourceValues *values)
{
	struct source_counters source;
	bool is_sound =
		source_values_read(&source, values, &peer->source_ids, peer->session->recorder);

	if (is_sound)
		window_add_source(&peer->window, values->place, &source);
	source_counters_finish(&source);
	return is_sound ? 0 : -EPROTO;
}

int peer_on_upcoming_code(struct peer *peer, const Acu__UpcomingCode *code)
{
	struct session *session = peer->session;
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	Acu__UpcomingCode passed_on = ACU__UPCOMING_CODE__INIT;

	if (code->device >= session->devices->len || code->n_binaries != code->n_functions)
		return -EPROTO;
	for (size_t i = 0; i < code->n_functions; i++) {
		if (code->functions[i] >= peer->functions->len)
			return -EPROTO;

		const Acu__Function *function = peer->functions->pdata[code->functions[i]];
		recorder_use_function(session->recorder, function);
		g_array_append_val(ids, function->id);
	}
	passed_on.device = code->device;
	passed_on.n_binaries = passed_on.n_functions = code->n_functions;
	passed_on.binaries = code->binaries;
	passed_on.functions = (void *)ids->data;
	TELL_CLIENT(session, UPCOMING_CODE, upcoming_code, &passed_on);
	return 0;
}

int peer_on_process_counters_start(struct peer *peer, const Acu__ProcessCountersStart *start)
{
	const GPtrArray *devices = peer->session->devices;

	if (peer->own_thread != (pid_t)start->waiting_thread) {
		peer->own_thread = (pid_t)start->waiting_thread;
		peer->thread = process_find_thread(peer->pid, peer->own_thread);
	}
	if (start->device >= devices->len ||
	    !intake_start_process_counters(&peer->intake, devices->pdata[start->device], peer->pid,
					   peer->thread))
		return -EPROTO;
	return peer_acknowledge(peer);
}

int peer_on_process_counters_end(struct peer *peer, const Acu__Launch *launch)
{
	struct finished_launch finished;

	if (!identify(peer, launch, &finished) ||
	    !intake_end_process_counters(&peer->intake, finished))
		return -EPROTO;
	return peer_acknowledge_when_stored(peer);
}
