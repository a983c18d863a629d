#include "daemon/worker/doctor.h"

int doctor_on_query(struct session *session, const Acu__DoctorQuery *query)
{
	(void)session, (void)query;
	return 0;
}
