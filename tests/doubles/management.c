/* NVML or HGML for a machine with two devices, of which the driver double shows the second. No
 * setters. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/doubles/driver.h"

#ifdef PPU
#define PREFIX hgml
#define LINK_STATE DeviceGetIcnLinkState
#else
#define PREFIX nvml
#define LINK_STATE DeviceGetNvLinkState
#endif
#define JOIN(prefix, name) prefix##name
#define NAMED(prefix, name) JOIN(prefix, name)
#define DEFINE(name, ...)                     \
	int NAMED(PREFIX, name)(__VA_ARGS__); \
	int NAMED(PREFIX, name)(__VA_ARGS__)

DEFINE(Init_v2, void)
{
	return 0;
}

DEFINE(Shutdown, void)
{
	return 0;
}

DEFINE(DeviceGetCount_v2, unsigned *count)
{
	*count = 2;
	return 0;
}

DEFINE(DeviceGetHandleByIndex_v2, unsigned index, void **device)
{
	*device = (void *)(uintptr_t)index;
	return 0;
}

DEFINE(DeviceGetUUID, void *device, char *uuid, unsigned size)
{
	snprintf(uuid, size, "%s", device ? DOUBLE_UUID_TEXT : "GPU-hidden");
	return 0;
}

DEFINE(LINK_STATE, void *device, unsigned link, int *is_active)
{
	const int invalid_argument = 2;
	const char *links = getenv("DOUBLE_LINKS");

	*is_active = device && links && link < strtoul(links, NULL, 10);
	return link < 8 ? 0 : invalid_argument;
}
