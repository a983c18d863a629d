/* y = a * x + y on the first OpenCL device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT (1UL << 24)
#define GROUP_SIZE 256

static const char *source = "kernel void saxpy(float a, global const float *x, global float *y)"
			    "{ size_t i = get_global_id(0); y[i] += a * x[i]; }";

static void check(const char *step, cl_int status)
{
	if (status != CL_SUCCESS) {
		fprintf(stderr, "saxpy: %s failed with OpenCL error %d\n", step, status);
		exit(EXIT_FAILURE);
	}
}

static cl_mem make_array(cl_context context, cl_command_queue queue, float value)
{
	cl_int status;
	cl_mem array =
		clCreateBuffer(context, CL_MEM_READ_WRITE, COUNT * sizeof(float), NULL, &status);

	check("allocating", status);
	check("filling", clEnqueueFillBuffer(queue, array, &value, sizeof(value), 0,
					     COUNT * sizeof(float), 0, NULL, NULL));
	return array;
}

int main(void)
{
	cl_platform_id platform;
	cl_device_id device;
	cl_int status;
	float a = 2, first;

	check("finding a platform", clGetPlatformIDs(1, &platform, NULL));
	check("finding a processor",
	      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
	cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
	check("compiling", clBuildProgram(program, 1, &device, NULL, NULL, NULL));

	cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
	cl_mem x = make_array(context, queue, 3), y = make_array(context, queue, 1);
	clSetKernelArg(kernel, 0, sizeof(a), &a);
	clSetKernelArg(kernel, 1, sizeof(x), &x);
	clSetKernelArg(kernel, 2, sizeof(y), &y);
	check("launching", clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ COUNT },
						  &(size_t){ GROUP_SIZE }, 0, NULL, NULL));
	check("reading",
	      clEnqueueReadBuffer(queue, y, CL_TRUE, 0, sizeof(first), &first, 0, NULL, NULL));
	printf("saxpy: 2 * 3 + 1 = %g\n", first);
	return EXIT_SUCCESS;
}
