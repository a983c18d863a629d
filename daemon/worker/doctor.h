/* The worker's checks for --doctor. */
#pragma once

#include "daemon/worker/session.h"

/* Answers the client. Returns a negative errno if it cannot. */
int doctor_on_query(struct session *session, const Acu__DoctorQuery *query);
