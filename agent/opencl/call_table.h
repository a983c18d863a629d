/*
 * The calls that are hooked, each with the fields of its struct call_rule. Most queries and retains
 * are left out, so that a traced program may still fork after it has listed its devices.
 */
#pragma once

#define HOOKED_CALLS(X)                                                                    \
	X(clEnqueueNDRangeKernel, RANGE_KERNEL, 8)                                         \
	X(clEnqueueTask, TASK, 4)                                                          \
	X(clEnqueueNativeKernel, NATIVE_KERNEL, 9, "native kernel")                        \
	X(clEnqueueReadBuffer, COPY, 8, "device to host", 4, .blocking_place = 2)          \
	X(clEnqueueWriteBuffer, COPY, 8, "host to device", 4)                              \
	X(clEnqueueCopyBuffer, COPY, 8, "device to device", 5)                             \
	X(clEnqueueSVMMemcpy, COPY, 7, "shared memory", 4, .blocking_place = 1)            \
	X(clEnqueueReadBufferRect, BOX_COPY, 13, "device to host", 5, .blocking_place = 2) \
	X(clEnqueueWriteBufferRect, BOX_COPY, 13, "host to device", 5)                     \
	X(clEnqueueCopyBufferRect, BOX_COPY, 12, "device to device", 5)                    \
	X(clEnqueueReadImage, COPY, 10, "device to host", .blocking_place = 2)             \
	X(clEnqueueWriteImage, COPY, 10, "host to device")                                 \
	X(clEnqueueCopyImage, COPY, 8, "device to device")                                 \
	X(clEnqueueCopyImageToBuffer, COPY, 8, "device to device")                         \
	X(clEnqueueCopyBufferToImage, COPY, 8, "device to device")                         \
	X(clEnqueueFillBuffer, FILL, 8, "fill", 5)                                         \
	X(clEnqueueSVMMemFill, FILL, 7, "fill", 4)                                         \
	X(clEnqueueFillImage, FILL, 7, "fill")                                             \
	X(clFinish, WAIT)                                                                  \
	X(clWaitForEvents, WAIT)                                                           \
	X(clGetEventInfo, POLL)                                                            \
	X(clCreateContext, NEW_CONTEXT)                                                    \
	X(clCreateContextFromType, NEW_CONTEXT)                                            \
	X(clBuildProgram, PLAIN)                                                           \
	X(clCloneKernel, PLAIN)                                                            \
	X(clCompileProgram, PLAIN)                                                         \
	X(clCreateBuffer, NEW_MEMORY)                                                      \
	X(clCreateBufferWithProperties, NEW_MEMORY)                                        \
	X(clCreateCommandQueue, PLAIN)                                                     \
	X(clCreateCommandQueueWithProperties, PLAIN)                                       \
	X(clCreateImage, NEW_MEMORY)                                                       \
	X(clCreateImage2D, NEW_MEMORY)                                                     \
	X(clCreateImage3D, NEW_MEMORY)                                                     \
	X(clCreateImageWithProperties, NEW_MEMORY)                                         \
	X(clCreateKernel, PLAIN)                                                           \
	X(clCreateKernelsInProgram, PLAIN)                                                 \
	X(clCreatePipe, PLAIN)                                                             \
	X(clCreateProgramWithBinary, PLAIN)                                                \
	X(clCreateProgramWithBuiltInKernels, PLAIN)                                        \
	X(clCreateProgramWithIL, PLAIN)                                                    \
	X(clCreateProgramWithSource, PLAIN)                                                \
	X(clCreateSampler, PLAIN)                                                          \
	X(clCreateSamplerWithProperties, PLAIN)                                            \
	X(clCreateSubBuffer, PLAIN)                                                        \
	X(clCreateUserEvent, PLAIN)                                                        \
	X(clEnqueueAcquireGLObjects, PLAIN)                                                \
	X(clEnqueueBarrier, PLAIN)                                                         \
	X(clEnqueueBarrierWithWaitList, PLAIN)                                             \
	X(clEnqueueMapBuffer, PLAIN, .blocking_place = 2)                                  \
	X(clEnqueueMapImage, PLAIN, .blocking_place = 2)                                   \
	X(clEnqueueMarker, PLAIN)                                                          \
	X(clEnqueueMarkerWithWaitList, PLAIN)                                              \
	X(clEnqueueMigrateMemObjects, PLAIN)                                               \
	X(clEnqueueReleaseGLObjects, PLAIN)                                                \
	X(clEnqueueSVMFree, PLAIN)                                                         \
	X(clEnqueueSVMMap, PLAIN, .blocking_place = 1)                                     \
	X(clEnqueueSVMMigrateMem, PLAIN)                                                   \
	X(clEnqueueSVMUnmap, PLAIN)                                                        \
	X(clEnqueueUnmapMemObject, PLAIN)                                                  \
	X(clEnqueueWaitForEvents, PLAIN)                                                   \
	X(clFlush, PLAIN)                                                                  \
	X(clGetEventProfilingInfo, CLEANUP)                                                \
	X(clLinkProgram, PLAIN)                                                            \
	X(clReleaseCommandQueue, CLEANUP)                                                  \
	X(clReleaseContext, CLEANUP)                                                       \
	X(clReleaseEvent, CLEANUP)                                                         \
	X(clReleaseKernel, CLEANUP)                                                        \
	X(clReleaseMemObject, CLEANUP)                                                     \
	X(clReleaseProgram, CLEANUP)                                                       \
	X(clSVMAlloc, PLAIN)                                                               \
	X(clSVMFree, CLEANUP)                                                              \
	X(clSetEventCallback, PLAIN)                                                       \
	X(clSetKernelArg, PLAIN)                                                           \
	X(clSetKernelArgSVMPointer, PLAIN)                                                 \
	X(clSetKernelExecInfo, PLAIN)                                                      \
	X(clSetUserEventStatus, PLAIN)
