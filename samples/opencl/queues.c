/* Takes square roots by Newton's method, a part on each queue, so that copies overlap kernels.
 * It prints a line for each kernel, with its queue and what its own event says that it took.
 *
 *   cc queues.c -lOpenCL -lm $(rtrace flags) && rtrace record -- ./a.out */
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <math.h>
#include <rtrace.h>
#include <stdio.h>
#include <stdlib.h>

enum { QUEUES = 3, ROUNDS = 4, LEN = 1 << 16, STEPS = 40 };

static const char *KERNEL = "kernel void newton(global float *values, int steps) {\n"
                            "    float square = values[get_global_id(0)], root = square;\n"
                            "    for (int step = 0; step < steps; step++) root = (root + square / root) / 2;\n"
                            "    values[get_global_id(0)] = root;\n"
                            "}\n";

static void check(cl_int status, const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "%s failed with OpenCL error %d\n", what, status);
    exit(1);
}

int main(void) {
    static float input[LEN], output[QUEUES][LEN];
    const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    const size_t len = LEN;
    const cl_int steps = STEPS;
    cl_platform_id platform;
    cl_device_id device;
    cl_command_queue queues[QUEUES];
    cl_mem values[QUEUES];
    cl_event runs[ROUNDS * QUEUES];
    cl_int status;

    RTRACE_FUNCTION();
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &KERNEL, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "building");
    cl_kernel newton = clCreateKernel(program, "newton", NULL);
    for (int i = 0; i < LEN; i++) input[i] = 1 + i % 1000;
    for (int q = 0; q < QUEUES; q++) {
        queues[q] = clCreateCommandQueueWithProperties(context, device, profiling, &status);
        check(status, "making a queue");
        values[q] = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, NULL);
    }

    for (int round = 0; round < ROUNDS; round++) {
        RTRACE_REGION("enqueue round");
        for (int q = 0; q < QUEUES; q++) {
            RTRACE_OPENCL_REGION("part", queues[q]);
            clSetKernelArg(newton, 0, sizeof values[q], &values[q]);
            clSetKernelArg(newton, 1, sizeof steps, &steps);
            check(clEnqueueWriteBuffer(queues[q], values[q], CL_FALSE, 0, sizeof input, input, 0, NULL, NULL), "writing");
            check(clEnqueueNDRangeKernel(queues[q], newton, 1, NULL, &len, NULL, 0, NULL, &runs[round * QUEUES + q]), "launching");
            check(clEnqueueReadBuffer(queues[q], values[q], CL_FALSE, 0, sizeof input, output[q], 0, NULL, NULL), "reading");
        }
    }
    for (int q = 0; q < QUEUES; q++) check(clFinish(queues[q]), "finishing");

    for (int run = 0; run < ROUNDS * QUEUES; run++) {
        cl_ulong start, end;
        clGetEventProfilingInfo(runs[run], CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
        clGetEventProfilingInfo(runs[run], CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
        printf("kernel %d %llu\n", run % QUEUES, (unsigned long long)(end - start));
    }
    for (int i = 0; i < QUEUES * LEN; i++)
        if (fabsf(output[i / LEN][i % LEN] - sqrtf(input[i % LEN])) > 1e-4f) return 1;
    return 0;
}
