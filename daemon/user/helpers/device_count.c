#include "daemon/user/helpers/helpers.h"

#include "daemon/backends/backend.h"
#include "daemon/base/helper.h"
#include "session.pb-c.h"

static void count(struct helper *helper)
{
	Acu__DeviceCount answer = *(const Acu__DeviceCount *)helper->request;

	for (const struct backend *const *backend = backends; *backend; backend++)
		if ((*backend)->count_devices)
			answer.count += (*backend)->count_devices();
	helper_send(helper, &answer.base);
}

int device_count_run(int fd)
{
	return helper_run(fd, &acu__device_count__descriptor, count);
}
