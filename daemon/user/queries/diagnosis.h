/* What a session of this worker would be given, for --doctor. No device is touched. */
#pragma once

#include "doctor.pb-c.h"

/* For message_free(). `rights` may be NULL. */
Acu__Diagnosis *diagnosis_make(const Acu__Rights *rights);
