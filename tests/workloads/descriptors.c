/* Launches 53 OpenCL kernels, and does with its descriptors what its arguments name. */
#include <CL/cl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nanomsg/nn.h>
#include <nanomsg/pair.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/workloads/script.h"

#define REQUIRE(condition) ((condition) ? (void)0 : script_fail(#condition, errno))
#define REPLACED_DESCRIPTORS 32

static char **words;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem counter;
static atomic_bool has_launched_all;

static bool is_asked(const char *word)
{
	for (char **given = words; *given; given++)
		if (!strcmp(*given, word))
			return true;
	return false;
}

/* As on an older kernel. */
static void lack_system_call(unsigned number)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };

	REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void set_up_opencl(void)
{
	const char *source = "kernel void count(global int *value) { ++*value; }";
	cl_platform_id platform;
	cl_device_id device;
	int zero = 0;

	REQUIRE(!clGetPlatformIDs(1, &platform, NULL));
	REQUIRE(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));

	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	REQUIRE(!clBuildProgram(program, 0, NULL, "", NULL, NULL));
	queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
	kernel = clCreateKernel(program, "count", NULL);
	counter = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(zero), &zero, NULL);
	REQUIRE(!clSetKernelArg(kernel, 0, sizeof(cl_mem), &counter));
}

static int launch(int count)
{
	const size_t one = 1;
	int value;

	while (count--)
		REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
	REQUIRE(!clEnqueueReadBuffer(queue, counter, true, 0, sizeof(value), &value, 0, NULL,
				     NULL));
	return value;
}

/* Whatever is written to one of the old numbers shows on standard error. */
static void *replace_descriptors(void *unused)
{
	do {
		closefrom(STDERR_FILENO + 1);
		for (int fd = STDERR_FILENO + 1; fd < REPLACED_DESCRIPTORS; fd++)
			dup2(STDERR_FILENO, fd);
	} while (!has_launched_all);
	return unused;
}

static void use_nanomsg(const char *url)
{
	int near = nn_socket(AF_SP, NN_PAIR), far = nn_socket(AF_SP, NN_PAIR);
	char byte;

	REQUIRE(nn_bind(near, url) >= 0 && nn_connect(far, url) >= 0);
	REQUIRE(nn_send(far, "x", 1, 0) == 1 && nn_recv(near, &byte, 1, 0) == 1);
}

/* An open file's own query sees the locks of this process too. */
static bool is_locked(int fd)
{
	struct flock query = { .l_type = F_WRLCK };

	return !fcntl(fd, F_OFD_GETLK, &query) && query.l_type == F_WRLCK;
}

int main(int argc, char **argv)
{
	int ends[2], locked = open("locked", O_RDWR | O_CREAT, 0600);
	pthread_t replacer = 0;
	char byte;
	(void)argc;

	words = argv + 1;
	if (is_asked("no-close-range"))
		lack_system_call(SYS_close_range);
	if (is_asked("no-unshare"))
		lack_system_call(SYS_unshare);
	if (is_asked("nanomsg-first"))
		use_nanomsg("ipc://first");
	REQUIRE(!pipe2(ends, O_NONBLOCK | O_CLOEXEC));
	REQUIRE(!fcntl(locked, F_SETLK, &(struct flock){ .l_type = F_WRLCK }));

	set_up_opencl();
	launch(3);
	close(ends[1]);
	REQUIRE(read(ends[0], &byte, 1) == 0 && is_locked(locked));
	if (is_asked("nanomsg-later"))
		use_nanomsg("ipc://later");
	if (is_asked("close"))
		closefrom(STDERR_FILENO + 1);
	if (is_asked("replace"))
		REQUIRE(!pthread_create(&replacer, NULL, replace_descriptors, NULL));
	printf("count = %d\n", launch(50));
	has_launched_all = true;
	return is_asked("replace") ? pthread_join(replacer, NULL) : 0;
}
