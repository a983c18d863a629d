/* Serves /metrics over HTTP to anyone, in bounded memory, whatever they send and however slowly. */
#pragma once

#include <glib.h>

#include "proto/channel.h"

/* It lasts as long as the process. It sends `supervisor` one query for each server_answer(). */
struct server *server_create(struct event_base *loop, int listener, struct channel *supervisor);

/* Takes over the page, and answers the requests that came before it was asked for. */
void server_answer(struct server *server, GString *text);
