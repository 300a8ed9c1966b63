// OpenCL that the sample leaves out: no profiling, an out-of-order queue, maps, images, many queues,
// and LAMA's macro. It prints what it is told of its queue, which must not depend on the tracer.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <unistd.h>

#include <cstdio>
#include <rtrace/lama.hpp>

static void nap(void *) { usleep(100000); }

int main() {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, nullptr) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr)) return 1;
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    const cl_queue_properties any_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, any_order, nullptr);
    cl_ulong flags = 0, list[8] = {};
    size_t len = 0;
    clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, nullptr);
    clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &len);
    std::printf("%lu %zu %lu\n", flags, len, list[1]);

    RTRACE_SECTION("native kernel", );
    cl_event event;
    {
        LAMA_OPENCLREGION("naps", queue);
        clEnqueueNativeKernel(queue, nap, nullptr, 0, 0, nullptr, nullptr, 0, nullptr, &event);
        clEnqueueNativeKernel(queue, nap, nullptr, 0, 0, nullptr, nullptr, 0, nullptr, nullptr);
    }
    rtrace_opencl_event("first nap", event);
    clFinish(queue);
    std::printf("%d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof flags, &flags, nullptr));
    clReleaseEvent(event);

    cl_int status, zero = 0;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, nullptr, nullptr);
    void *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4096, 0, nullptr, nullptr, &status);
    clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr);
    std::printf("%d %d\n", status, clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 9999, list, 0, nullptr, nullptr));
    const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {};
    shape.image_type = CL_MEM_OBJECT_IMAGE2D, shape.image_width = 16, shape.image_height = 8;
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, nullptr, nullptr);
    const size_t origin[] = {0, 0, 0}, region[] = {16, 8, 1};
    clFinish(queue);
    clEnqueueCopyBufferToImage(queue, buffer, image, 0, origin, region, 0, nullptr, nullptr);
    clFinish(queue);

    for (int i = 0; i < 100; i++) {
        cl_command_queue brief = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
        clEnqueueFillBuffer(brief, buffer, &zero, sizeof zero, 0, 64, 0, nullptr, nullptr);
        clFinish(brief);
        clReleaseCommandQueue(brief);
    }
    // By now the first queue's track has had to give up its buffer.
    clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, 64, 0, nullptr, nullptr);
    return clFinish(queue);
}
