/* A library whose constructor keeps calling the driver, and so holds the loader's lock meanwhile.
 */
#include <cuda.h>
#include <unistd.h>

#define CALLS 150
#define PAUSE_US 10000

__attribute__((constructor)) static void call_driver(void)
{
	for (int i = 0; i < CALLS; i++) {
		cuCtxSynchronize();
		usleep(PAUSE_US);
	}
}
