/* The host and an OpenCL device work by turns. Prints the nanoseconds in clFinish, and those between kernels. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <rtrace.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void nap(void *unused) { (void)unused, usleep(400000); }

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    long waited = 0, idle = 0;
    for (int turn = 0; turn < 3; turn++) {
        idle -= now();
        if (turn > 0) RTRACE_SECTION("prepare", usleep(300000));
        idle += now();
        RTRACE_REGION("solve");
        clEnqueueNativeKernel(queue, nap, NULL, 0, 0, NULL, NULL, 0, NULL, NULL);
        waited -= now();
        clFinish(queue);
        waited += now();
    }
    printf("%ld %ld\n", waited, idle);
    return 0;
}
