/* acu's side of the conversation with its session worker. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/channel.h"
#include "proto/message.h"
#include "session.pb-c.h"

/* A worker that says nothing for this long, when asked for something, is given up. */
#define CONNECTION_PATIENCE_SECONDS 60

#define CLIENT_MESSAGE(KIND, field, value) \
	(&(Acu__ClientMessage)MESSAGE_WITH(ACU__CLIENT_MESSAGE, KIND, field, value))

struct connection {
	struct event_base *loop;
	/* Of an embedded acud, or DAEMON_IS_SERVICE. */
	GPid daemon;
	/* NULL once acud has gone. */
	struct channel *channel;
	/* Gets everything but the answer to connection_ask(). A non-zero result hangs up. */
	int (*on_message)(void *owner, const Acu__SessionMessage *message);
	/* Called when acud goes unasked. */
	void (*on_loss)(void *owner);
	/* Optional. Called at Ctrl-Z, and once acu goes on. */
	void (*on_suspension)(void *owner, bool is_suspended);
	void *owner;
	/* 0 for CONNECTION_PATIENCE_SECONDS. */
	int patience_seconds;

	bool is_asking;
	bool is_overdue;
	bool is_garbled;
	/* acud has ended the session on purpose, and has said why. */
	bool is_dismissed;
	struct event *patience;
	int64_t due_ns;
	/* Runs until the service has said anything. */
	struct event *silence;
	/* Set if acu has had to make it. */
	char *session_folder;
	/* NULL without a session. The last is pending from SIGTSTP to the worker's answer. */
	struct event *stop, *go_on, *suspension;
	Acu__SessionMessage *answer;
};

/* Reaches acud. Set the callbacks and their owner first. Call connection_close() in any case. */
bool connection_open(struct connection *connection, struct event_base *loop, GError **error);
void connection_close(struct connection *connection);

void connection_send(struct connection *connection, const Acu__ClientMessage *message);

/*
 * Runs the loop until the answer is there, and returns it, valid until the next question.
 * NULL for a refusal or for silence.
 */
const Acu__SessionMessage *connection_ask(struct connection *connection,
					  const Acu__ClientMessage *question,
					  Acu__SessionMessage__KindCase expected, GError **error);

/* Asks likewise for a session, and returns the grant. */
const Acu__SessionMessage *connection_start_session(struct connection *connection,
						    const Acu__SessionRequest *request,
						    GError **error);

/*
 * Until the connection is closed, Ctrl-Z or a scheduler's SIGTSTP stops acu only once the program
 * has given the counters back. A session's grant begins this.
 */
void connection_watch_suspension(struct connection *connection, struct event_base *loop);

/* Connects for one question, as above. The answer is for message_free(). */
Acu__SessionMessage *connection_ask_once(const Acu__ClientMessage *question,
					 Acu__SessionMessage__KindCase expected, GError **error);
