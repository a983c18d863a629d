/* A session's exchange with its worker, from the request to the last record. */
#pragma once

#include "client/run/session_state.h"

int worker_on_message(void *owner, const Acu__SessionMessage *message);

void worker_on_loss(void *owner);

bool worker_request(struct session *session, GError **error);

void worker_go_on_without(struct session *session, GError **error);

/* For the questions that follow a run. NULL if the worker has gone. */
const Acu__SessionMessage *worker_ask(struct session *session, const Acu__ClientMessage *question,
				      Acu__SessionMessage__KindCase expected);

void worker_finish(struct session *session, int interruption, int signal_fd);
