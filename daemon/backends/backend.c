#include "daemon/backends/backend.h"

#include <math.h>

#include "config.h"
#include "daemon/base/helper.h"
#include "proto/message.h"
#include "proto/support/layout.h"

extern const struct backend cuda_backend, opencl_backend, ppu_backend;

const struct backend *const backends[] = {
#if HAVE_CUDA
	&ppu_backend,
	&cuda_backend,
#endif
#if HAVE_OPENCL
	&opencl_backend,
#endif
	NULL,
};

const struct backend *backend_find(const char *name)
{
	const struct backend *const *backend = backends;

	while (*backend && !g_str_equal((*backend)->name, name))
		backend++;
	return *backend;
}

enum backend_state backend_probe(const struct backend *backend, struct backend_setup *setup,
				 GError **why)
{
	*setup = (struct backend_setup){ .backend = backend };

	enum backend_state state = backend->probe(setup, why);
	g_autofree char *agent = state == BACKEND_USABLE ? layout_find(LAYOUT_AGENT, why) : NULL;
	return state == BACKEND_USABLE && !agent ? BACKEND_BROKEN : state;
}

GPtrArray *backend_list_devices(const struct backend *backend)
{
	GPtrArray *devices = g_ptr_array_new_with_free_func(message_free);

	if (backend->add_devices)
		backend->add_devices(devices, false);
	for (guint i = 0; i < devices->len; i++)
		((Acu__MachineDevice *)devices->pdata[i])->backend = g_strdup(backend->name);
	return devices;
}

GPtrArray *backend_list_all_devices(void)
{
	GPtrArray *devices = g_ptr_array_new_with_free_func(message_free);

	for (const struct backend *const *backend = backends; *backend; backend++)
		g_ptr_array_extend_and_steal(devices, backend_list_devices(*backend));
	return devices;
}

static void managed_device_destroy(void *data)
{
	struct managed_device *device = data;

	device->operations->destroy(device);
}

static unsigned count_devices_before(const struct backend *backend)
{
	unsigned count = 0;

	for (const struct backend *const *earlier = backends; *earlier != backend; earlier++) {
		g_autoptr(GPtrArray) devices = backend_list_devices(*earlier);

		count += devices->len;
	}
	return count;
}

GPtrArray *backend_open_devices(const struct backend *only)
{
	GPtrArray *devices = g_ptr_array_new_with_free_func(managed_device_destroy);

	for (const struct backend *const *backend = backends; *backend; backend++) {
		guint first = devices->len;

		if (!(*backend)->add_devices || (only && *backend != only))
			continue;
		(*backend)->add_devices(devices, true);

		unsigned earlier = count_devices_before(*backend);
		for (guint i = first; i < devices->len; i++)
			((struct managed_device *)devices->pdata[i])->index += earlier;
	}
	return devices;
}

struct managed_device *backend_find_device(const GPtrArray *devices, const char *uuid)
{
	for (guint i = 0; i < devices->len; i++) {
		struct managed_device *device = devices->pdata[i];

		if (g_str_equal(device->uuid, uuid) ||
		    g_strv_contains((const char *const *)device->instances, uuid))
			return device;
	}
	return NULL;
}

double device_attribute(const Acu__DeviceReport *device, const char *name)
{
	for (size_t i = 0; i < device->n_attributes; i++)
		if (g_str_equal(device->attributes[i]->name, name))
			return device->attributes[i]->value;
	return NAN;
}

void backend_refuse_code(struct helper *helper, const Acu__Function *function, const char *why)
{
	Acu__DecodedFunction answer = ACU__DECODED_FUNCTION__INIT;
	Acu__Code code = ACU__CODE__INIT;

	code.function = function->id;
	code.why_no_assembly = code.why_no_lines = (char *)why;
	answer.code = &code;
	helper_send(helper, &answer.base);
}
