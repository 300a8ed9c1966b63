/* A stand-in for CUPTI and the driver, built from NVIDIA's headers. It makes up calls and records, and
 * leaves walking the buffers to the real library, which REAL_CUPTI names. With MAIN, it is the program. */
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void act_out(const char *how);

#ifdef MAIN
#include <rtrace.h>

int main(int argc, char **argv) {
    RTRACE_REGION("main");
    /* As the driver does when it starts. */
    const char *path = getenv("CUDA_INJECTION64_PATH");
    int (*start)(void) = path ? (int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection") : NULL;
    if (argc != 2 || (start && start() != 1)) return 1;
    act_out(argv[1]);
    if (!strcmp(argv[1], "pause")) {
        rtrace_pause();
        act_out("");
        rtrace_resume();
    }
    return 0;
}
#else

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 Kernel;
#else
typedef CUpti_ActivityKernel9 Kernel;
#endif

static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc timestamp;
static unsigned long long kinds, domains;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffer;
static size_t size, used, dropped;
static uint32_t correlation;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function, void *data) {
    if (getenv("TAKEN")) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *subscriber = data, callback = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) { return (void)subscriber, CUPTI_SUCCESS; }

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain) {
    return (void)subscriber, domains |= (unsigned long long)on << domain, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return kinds |= 1ULL << kind, CUPTI_SUCCESS; }

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc one, CUpti_BuffersCallbackCompleteFunc other) {
    return request = one, complete = other, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function) {
    return getenv("REAL_TIME") ? CUPTI_ERROR_NOT_SUPPORTED : (timestamp = function, CUPTI_SUCCESS);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid, CUpti_Activity **record) {
    void *real = dlopen(getenv("REAL_CUPTI"), RTLD_NOW | RTLD_DEEPBIND);
    return ((__typeof__(&cuptiActivityGetNextRecord))dlsym(real, __func__))(records, valid, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count) {
    return (void)context, (void)stream, *count = dropped, dropped = 0, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    pthread_mutex_lock(&lock);
    if (buffer) complete(NULL, 0, buffer, size, used);
    buffer = NULL, used = 0;
    pthread_mutex_unlock(&lock);
    return (void)flag, CUPTI_SUCCESS;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return timestamp ? timestamp() : time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void add(const void *record, size_t len) {
    size_t most;
    if (!(kinds >> ((const CUpti_Activity *)record)->kind & 1)) return;
    pthread_mutex_lock(&lock);
    if (!buffer) request(&buffer, &size, &most);
    memcpy(buffer + used, record, len);
    used += len;
    pthread_mutex_unlock(&lock);
}

static void report(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char *name, CUpti_ApiCallbackSite site) {
    CUpti_CallbackData data = {.callbackSite = site, .functionName = name, .correlationId = correlation};
    if (domains >> domain & 1) callback(NULL, domain, id, &data);
}

#define RUNTIME(name, version, site) report(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name##_##version, #name, site)
#define DRIVER(name, site) report(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name, site)
#define CALL(name) (correlation++, DRIVER(name, CUPTI_API_ENTER), DRIVER(name, CUPTI_API_EXIT))
#define TIMED(from, length) .start = start + (from), .end = start + (from) + (length), .correlationId = correlation

void act_out(const char *how) {
    /* CUPTI starts inside the program's first call. */
    RUNTIME(cudaMalloc, v3020, CUPTI_API_EXIT);
    RUNTIME(cudaGetDevice, v3020, CUPTI_API_ENTER), RUNTIME(cudaGetDevice, v3020, CUPTI_API_EXIT);
    correlation++;
    RUNTIME(cudaLaunchKernel, v7000, CUPTI_API_ENTER), DRIVER(cuLaunchKernel, CUPTI_API_ENTER);
    uint64_t start = now();
    DRIVER(cuLaunchKernel, CUPTI_API_EXIT), RUNTIME(cudaLaunchKernel, v7000, CUPTI_API_EXIT);
    Kernel kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TIMED(1000000, 3000), .deviceId = 1, .contextId = 9,
                     .streamId = 7, .name = "_Z5saxpyIfEvPT_", .gridX = 11, .gridY = 12, .gridZ = 13, .blockX = 14, .blockY = 15,
                     .blockZ = 16, .registersPerThread = 17, .staticSharedMemory = 1000, .dynamicSharedMemory = 24};
    add(&kernel, sizeof kernel);

    CALL(cuMemcpyHtoDAsync_v2);
    CUpti_ActivityMemcpy6 copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, TIMED(1002000, 2000), .deviceId = 1, .contextId = 9,
                                  .streamId = 8, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, .bytes = 5000};
    add(&copy, sizeof copy);

    CALL(cuGraphLaunch);
    CUpti_ActivityMemset4 fill = {.kind = CUPTI_ACTIVITY_KIND_MEMSET, TIMED(1010000, 500), .deviceId = 1, .streamId = 7,
                                  .bytes = 250, .graphId = 3, .graphNodeId = 77};
    CUpti_ActivityMemcpyPtoP4 peer = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY2, TIMED(1011000, 1000), .deviceId = 1, .streamId = 7,
                                      .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = 4000, .dstDeviceId = 5, .graphId = 3};
    Kernel node = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TIMED(1012000, 100), .deviceId = 1, .streamId = 7,
                   .name = "node", .graphId = 3};
    add(&fill, sizeof fill), add(&peer, sizeof peer), add(&node, sizeof node);
    copy.start += 20000, copy.end += 20000, copy.correlationId = correlation, copy.graphId = 3;
    copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    add(&copy, sizeof copy);

    if (!strcmp(how, "lose")) {
        dropped = 40;
        node.end = node.start - 1, add(&node, sizeof node);
        node.start = node.end = 0, add(&node, sizeof node);
        node.kind = CUPTI_ACTIVITY_KIND_INVALID, kinds |= 1, add(&node, sizeof node);
    }
    if (!strcmp(how, "kill")) {
        for (int waiting = 1; waiting; usleep(1000)) pthread_mutex_lock(&lock), waiting = !!buffer, pthread_mutex_unlock(&lock);
        raise(SIGKILL);
    }
}
#endif
