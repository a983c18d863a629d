/* What a session of this worker would be given, for --doctor. No device is touched. */
#pragma once

#include "daemon/user/session/session.h"

/* For message_free(). `rights` may be NULL. */
Acu__Diagnosis *diagnosis_make(const Acu__Rights *rights);

/* Answers the client. Returns a negative errno if it cannot. */
int diagnosis_on_query(struct session *session, const Acu__DoctorQuery *query);
