/*
 * The calls that are traced: X(name, role, what a command is called, the place of its size, the
 * place of its event). Places count arguments from 0, and a size at 0 is unknown. Queries and
 * retains are left out, so that a program may still fork after it has listed its devices.
 */
#pragma once

#define TRACED_CALLS(X)                                                 \
	X(clEnqueueNDRangeKernel, RANGE_KERNEL, NULL, 0, 8)             \
	X(clEnqueueTask, TASK, NULL, 0, 4)                              \
	X(clEnqueueNativeKernel, TASK, NATIVE_KERNEL_NAME, 0, 9)        \
	X(clEnqueueReadBuffer, COPY, "device to host", 4, 8)            \
	X(clEnqueueWriteBuffer, COPY, "host to device", 4, 8)           \
	X(clEnqueueCopyBuffer, COPY, "device to device", 5, 8)          \
	X(clEnqueueSVMMemcpy, COPY, "shared memory", 4, 7)              \
	X(clEnqueueReadBufferRect, BOX_COPY, "device to host", 5, 13)   \
	X(clEnqueueWriteBufferRect, BOX_COPY, "host to device", 5, 13)  \
	X(clEnqueueCopyBufferRect, BOX_COPY, "device to device", 5, 12) \
	X(clEnqueueReadImage, COPY, "device to host", 0, 10)            \
	X(clEnqueueWriteImage, COPY, "host to device", 0, 10)           \
	X(clEnqueueCopyImage, COPY, "device to device", 0, 8)           \
	X(clEnqueueCopyImageToBuffer, COPY, "device to device", 0, 8)   \
	X(clEnqueueCopyBufferToImage, COPY, "device to device", 0, 8)   \
	X(clEnqueueFillBuffer, FILL, "fill", 5, 8)                      \
	X(clEnqueueSVMMemFill, FILL, "fill", 4, 7)                      \
	X(clEnqueueFillImage, FILL, "fill", 0, 7)                       \
	X(clFinish, WAIT, NULL, 0, 0)                                   \
	X(clWaitForEvents, WAIT, NULL, 0, 0)                            \
	X(clGetEventInfo, POLL, NULL, 0, 0)                             \
	X(clCreateContext, NEW_CONTEXT, NULL, 0, 0)                     \
	X(clCreateContextFromType, NEW_CONTEXT, NULL, 0, 0)             \
	X(clBuildProgram, PLAIN, NULL, 0, 0)                            \
	X(clCloneKernel, PLAIN, NULL, 0, 0)                             \
	X(clCompileProgram, PLAIN, NULL, 0, 0)                          \
	X(clCreateBuffer, PLAIN, NULL, 0, 0)                            \
	X(clCreateBufferWithProperties, PLAIN, NULL, 0, 0)              \
	X(clCreateCommandQueue, PLAIN, NULL, 0, 0)                      \
	X(clCreateCommandQueueWithProperties, PLAIN, NULL, 0, 0)        \
	X(clCreateImage, PLAIN, NULL, 0, 0)                             \
	X(clCreateImage2D, PLAIN, NULL, 0, 0)                           \
	X(clCreateImage3D, PLAIN, NULL, 0, 0)                           \
	X(clCreateImageWithProperties, PLAIN, NULL, 0, 0)               \
	X(clCreateKernel, PLAIN, NULL, 0, 0)                            \
	X(clCreateKernelsInProgram, PLAIN, NULL, 0, 0)                  \
	X(clCreatePipe, PLAIN, NULL, 0, 0)                              \
	X(clCreateProgramWithBinary, PLAIN, NULL, 0, 0)                 \
	X(clCreateProgramWithBuiltInKernels, PLAIN, NULL, 0, 0)         \
	X(clCreateProgramWithIL, PLAIN, NULL, 0, 0)                     \
	X(clCreateProgramWithSource, PLAIN, NULL, 0, 0)                 \
	X(clCreateSampler, PLAIN, NULL, 0, 0)                           \
	X(clCreateSamplerWithProperties, PLAIN, NULL, 0, 0)             \
	X(clCreateSubBuffer, PLAIN, NULL, 0, 0)                         \
	X(clCreateUserEvent, PLAIN, NULL, 0, 0)                         \
	X(clEnqueueAcquireGLObjects, PLAIN, NULL, 0, 0)                 \
	X(clEnqueueBarrier, PLAIN, NULL, 0, 0)                          \
	X(clEnqueueBarrierWithWaitList, PLAIN, NULL, 0, 0)              \
	X(clEnqueueMapBuffer, PLAIN, NULL, 0, 0)                        \
	X(clEnqueueMapImage, PLAIN, NULL, 0, 0)                         \
	X(clEnqueueMarker, PLAIN, NULL, 0, 0)                           \
	X(clEnqueueMarkerWithWaitList, PLAIN, NULL, 0, 0)               \
	X(clEnqueueMigrateMemObjects, PLAIN, NULL, 0, 0)                \
	X(clEnqueueReleaseGLObjects, PLAIN, NULL, 0, 0)                 \
	X(clEnqueueSVMFree, PLAIN, NULL, 0, 0)                          \
	X(clEnqueueSVMMap, PLAIN, NULL, 0, 0)                           \
	X(clEnqueueSVMMigrateMem, PLAIN, NULL, 0, 0)                    \
	X(clEnqueueSVMUnmap, PLAIN, NULL, 0, 0)                         \
	X(clEnqueueUnmapMemObject, PLAIN, NULL, 0, 0)                   \
	X(clEnqueueWaitForEvents, PLAIN, NULL, 0, 0)                    \
	X(clFlush, PLAIN, NULL, 0, 0)                                   \
	X(clGetEventProfilingInfo, CLEANUP, NULL, 0, 0)                 \
	X(clLinkProgram, PLAIN, NULL, 0, 0)                             \
	X(clReleaseCommandQueue, CLEANUP, NULL, 0, 0)                   \
	X(clReleaseContext, CLEANUP, NULL, 0, 0)                        \
	X(clReleaseEvent, CLEANUP, NULL, 0, 0)                          \
	X(clReleaseKernel, CLEANUP, NULL, 0, 0)                         \
	X(clReleaseMemObject, CLEANUP, NULL, 0, 0)                      \
	X(clReleaseProgram, CLEANUP, NULL, 0, 0)                        \
	X(clSVMAlloc, PLAIN, NULL, 0, 0)                                \
	X(clSVMFree, CLEANUP, NULL, 0, 0)                               \
	X(clSetEventCallback, PLAIN, NULL, 0, 0)                        \
	X(clSetKernelArg, PLAIN, NULL, 0, 0)                            \
	X(clSetKernelArgSVMPointer, PLAIN, NULL, 0, 0)                  \
	X(clSetKernelExecInfo, PLAIN, NULL, 0, 0)                       \
	X(clSetUserEventStatus, PLAIN, NULL, 0, 0)
