/* A stand-in for CUPTI and the driver, built from NVIDIA's headers. It makes up calls and records, and leaves
 * walking the buffers and naming the callbacks to the real library, which REAL_CUPTI names. */
#include "stand_in.h"

#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 Kernel;
#else
typedef CUpti_ActivityKernel9 Kernel;
#endif

#define IDS 2048
#define MAX_BUFFERS 64
#define MAX_HUNG 64

static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc timestamp;
static unsigned long long kinds;
static char enabled[CUPTI_CB_DOMAIN_SIZE][IDS];
static int callback_count;
static atomic_int flush_count;
static size_t dropped;
static uint32_t correlation;

/* The lock guards the buffers, and the records in them that have no times yet. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer {
    uint8_t *bytes;
    size_t size, used;
} buffers[MAX_BUFFERS];
static int buffer_count;
static struct hung {
    uint8_t *buffer;
    uint8_t *times;
    uint64_t launched;
} hung[MAX_HUNG];
static int hung_count;

#define REAL(function) ((__typeof__(&function))dlsym(dlopen(getenv("REAL_CUPTI"), RTLD_NOW | RTLD_DEEPBIND), #function))

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function, void *data) {
    if (getenv("TAKEN") || callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    *subscriber = data;
    callback = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
    (void)subscriber;
    memset(enabled, 0, sizeof enabled);
    callback = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain) {
    (void)subscriber;
    memset(enabled[domain], on, IDS);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    (void)subscriber;
    enabled[domain][id] = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    return REAL(cuptiGetCallbackName)(domain, id, name);
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    kinds |= 1ULL << kind;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    kinds &= ~(1ULL << kind);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc one, CUpti_BuffersCallbackCompleteFunc other) {
    request = one;
    complete = other;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function) {
    if (getenv("REAL_TIME")) return CUPTI_ERROR_NOT_SUPPORTED;
    timestamp = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid, CUpti_Activity **record) {
    return REAL(cuptiActivityGetNextRecord)(records, valid, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count) {
    (void)context, (void)stream;
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}

static int has_hung_record(const uint8_t *buffer) {
    for (int i = 0; i < hung_count; i++) {
        if (hung[i].buffer == buffer) return 1;
    }
    return 0;
}

/* As NVIDIA's header says, only a forced flush hands over a buffer that has an unfinished record. */
CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    pthread_mutex_lock(&lock);
    if (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) hung_count = 0;
    int kept = 0;
    for (int i = 0; i < buffer_count; i++) {
        if (has_hung_record(buffers[i].bytes)) {
            buffers[kept++] = buffers[i];
        } else {
            complete(NULL, 0, buffers[i].bytes, buffers[i].size, buffers[i].used);
        }
    }
    buffer_count = kept;
    flush_count++;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return timestamp ? timestamp() : time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* Adds a record, if its kind is on. One that hangs has its times, which are still 0, at the offset `hung_times`. */
static void add_record(const void *record, size_t len, size_t hung_times) {
    if (!(kinds >> ((const CUpti_Activity *)record)->kind & 1)) return;
    pthread_mutex_lock(&lock);
    if (!buffer_count || buffers[buffer_count - 1].used + len > buffers[buffer_count - 1].size) {
        size_t most;
        if (buffer_count == MAX_BUFFERS) abort();
        struct buffer *new = &buffers[buffer_count++];
        new->used = 0;
        request(&new->bytes, &new->size, &most);
    }
    struct buffer *last = &buffers[buffer_count - 1];
    memcpy(last->bytes + last->used, record, len);
    if (hung_times) hung[hung_count++] = (struct hung){last->bytes, last->bytes + last->used + hung_times, now()};
    last->used += len;
    pthread_mutex_unlock(&lock);
}

#define ADD(record) add_record(&record, sizeof record, 0)

void finish_hung_kernels(void) {
    pthread_mutex_lock(&lock);
    for (int i = 0; i < hung_count; i++) {
        uint64_t times[] = {hung[i].launched, hung[i].launched + 3000000};
        memcpy(hung[i].times, times, sizeof times);
    }
    hung_count = 0;
    pthread_mutex_unlock(&lock);
}

void await_flushes(int count) {
    for (int goal = flush_count + count; flush_count < goal;) usleep(1000);
}

void jam_cupti(void) { pthread_mutex_lock(&lock); }

/* One call into CUDA. */
struct call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char *function;
    const void *arguments;
    const char *symbol;
    int status;
};

#define RUNTIME(name, version) \
    ((struct call){CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name##_##version, #name, NULL, NULL, 0})
#define DRIVER(name) ((struct call){CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name, NULL, NULL, 0})
/* CUPTI has left such pointers in calls that launch no kernel. */
#define WILD ((const char *)8)

static void report(struct call call, CUpti_ApiCallbackSite site) {
    CUpti_CallbackData data = {.callbackSite = site, .functionName = call.function, .functionParams = call.arguments,
                               .functionReturnValue = &call.status, .symbolName = call.symbol, .contextUid = 9,
                               .correlationId = correlation};
    if (!enabled[call.domain][call.id]) return;
    callback_count++;
    callback(NULL, call.domain, call.id, &data);
}

static void make(struct call call) {
    correlation++;
    call.symbol = WILD;
    report(call, CUPTI_API_ENTER);
    report(call, CUPTI_API_EXIT);
}

int poll_and_get(void) {
    int before = callback_count;
    make(RUNTIME(cudaGetDevice, v3020));
    make(RUNTIME(cudaGetLastError, v3020));
    make(RUNTIME(cudaEventQuery, v3020));
    make(RUNTIME(cudaStreamQuery_ptsz, v7000));
    make(RUNTIME(cudaStreamIsCapturing, v10000));
    make(RUNTIME(cudaThreadExchangeStreamCaptureMode, v10010));
    make(DRIVER(cuEventQuery));
    make(DRIVER(cuCtxGetCurrent));
    make(DRIVER(cuKernelGetAttribute));
    make(DRIVER(cuDevicePrimaryCtxGetState));
    make(DRIVER(cuStreamGetCaptureInfo_v3));
    return callback_count - before;
}

void start_cuda(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    int (*start)(void) = path ? (int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection") : NULL;
    if (start && start() != 1) abort();
    CUpti_ActivityDevice5 device = {.kind = CUPTI_ACTIVITY_KIND_DEVICE, .id = 1, .name = "NVIDIA Stand-in", .isCudaVisible = 1};
    memcpy(&device.uuid, "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff", 16);
    memset(&device.migUuid, 0xab, 16);
    device.isMigEnabled = getenv("MIG") != NULL;
    ADD(device);
    device.name = "hidden from the program";
    device.isCudaVisible = 0;
    ADD(device);
    /* CUPTI starts inside the program's first call. */
    report(RUNTIME(cudaMalloc, v3020), CUPTI_API_EXIT);
}

#define TIMED(from, length) .start = start + (from), .end = start + (from) + (length), .correlationId = correlation

static int times_whole_graphs(void) { return kinds >> CUPTI_ACTIVITY_KIND_GRAPH_TRACE & 1; }

/* Makes a launching call, within which the device gets a kernel or a whole graph. */
static void run(struct call call, const char *symbol, int is_graph, int stream, enum fate fate) {
    correlation++;
    call.symbol = is_graph ? WILD : symbol;
    report(call, CUPTI_API_ENTER);
    int hangs = fate == HANGS || fate == BLOCKS;
    uint64_t start = hangs ? 0 : now();
    if (fate == FAILS) {
        call.status = CUDA_ERROR_INVALID_VALUE;
    } else if (fate == CAPTURED) {
        CUpti_ResourceData data = {0};
        CUpti_CallbackId id = CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED;
        if (enabled[CUPTI_CB_DOMAIN_RESOURCE][id]) callback(NULL, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
    } else if (is_graph && times_whole_graphs()) {
        CUpti_ActivityGraphTrace2 graph = {.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE, TIMED(0, hangs ? 0 : 5000), .deviceId = 1,
                                           .contextId = 9, .streamId = stream, .graphId = 3};
        add_record(&graph, sizeof graph, hangs ? offsetof(CUpti_ActivityGraphTrace2, start) : 0);
    } else {
        Kernel kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TIMED(0, hangs ? 0 : 5000), .deviceId = 1,
                         .streamId = stream, .name = symbol};
        add_record(&kernel, sizeof kernel, hangs ? offsetof(Kernel, start) : 0);
    }
    if (fate != BLOCKS) report(call, CUPTI_API_EXIT);
}

void launch(const char *symbol, int stream, enum fate fate) {
    static int turns[64];
    CUstream handle = (CUstream)(uintptr_t)(0x1000 + stream);
    cudaLaunchConfig_t runtime_configuration = {.stream = handle};
    CUlaunchConfig driver_configuration = {.hStream = handle};
    struct call calls[LAUNCHERS] = {
        RUNTIME(cudaLaunchKernel, v7000), RUNTIME(cudaLaunchCooperativeKernel, v9000), RUNTIME(cudaLaunchKernelExC, v11060),
        DRIVER(cuLaunchKernel),           DRIVER(cuLaunchCooperativeKernel),           DRIVER(cuLaunchKernelEx),
    };
    calls[0].arguments = &(cudaLaunchKernel_v7000_params){.stream = handle};
    calls[1].arguments = &(cudaLaunchCooperativeKernel_v9000_params){.stream = handle};
    calls[2].arguments = &(cudaLaunchKernelExC_v11060_params){.config = &runtime_configuration};
    calls[3].arguments = &(cuLaunchKernel_params){.hStream = handle};
    calls[4].arguments = &(cuLaunchCooperativeKernel_params){.hStream = handle};
    calls[5].arguments = &(cuLaunchKernelEx_params){.config = &driver_configuration};
    run(calls[turns[stream]++ % LAUNCHERS], symbol, 0, stream, fate);
}

void launch_graph(int stream, enum fate fate) {
    static int turn;
    CUstream handle = (CUstream)(uintptr_t)(0x1000 + stream);
    struct call calls[] = {RUNTIME(cudaGraphLaunch, v10000), DRIVER(cuGraphLaunch)};
    calls[0].arguments = &(cudaGraphLaunch_v10000_params){.stream = handle};
    calls[1].arguments = &(cuGraphLaunch_params){.hStream = handle};
    run(calls[turn++ % 2], "node", 1, stream, fate);
}

void act_out(int lose) {
    const char *symbol = "_Z5saxpyIfEvPT_";
    struct call outer = RUNTIME(cudaLaunchKernel, v7000), inner = DRIVER(cuLaunchKernel);
    /* The runtime has not loaded the kernel yet, and so has no symbol for it. */
    inner.symbol = symbol;
    correlation++;
    report(outer, CUPTI_API_ENTER);
    report(inner, CUPTI_API_ENTER);
    uint64_t start = now();
    report(inner, CUPTI_API_EXIT);
    report(outer, CUPTI_API_EXIT);
    Kernel kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TIMED(1000000, 3000), .deviceId = 1, .contextId = 9,
                     .streamId = 7, .name = symbol, .gridX = 11, .gridY = 12, .gridZ = 13, .blockX = 14, .blockY = 15,
                     .blockZ = 16, .registersPerThread = 17, .staticSharedMemory = 1000, .dynamicSharedMemory = 24};
    ADD(kernel);

    make(DRIVER(cuMemcpyHtoDAsync_v2));
    CUpti_ActivityMemcpy6 copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, TIMED(1002000, 2000), .deviceId = 1, .contextId = 9,
                                  .streamId = 8, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, .bytes = 5000};
    ADD(copy);

    make(DRIVER(cuGraphLaunch));
    CUpti_ActivityMemset4 fill = {.kind = CUPTI_ACTIVITY_KIND_MEMSET, TIMED(1010000, 500), .deviceId = 1, .streamId = 7,
                                  .bytes = 250, .graphId = 3, .graphNodeId = 77};
    CUpti_ActivityMemcpyPtoP4 peer = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY2, TIMED(1011000, 1000), .deviceId = 1, .streamId = 7,
                                      .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = 4000, .dstDeviceId = 5, .graphId = 3};
    Kernel node = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TIMED(1012000, 100), .deviceId = 1, .streamId = 7,
                   .name = "node", .graphId = 3};
    ADD(fill);
    ADD(peer);
    ADD(node);
    copy.start += 20000;
    copy.end += 20000;
    copy.correlationId = correlation;
    copy.graphId = 3;
    copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
    ADD(copy);

    if (lose) {
        dropped = 40;
        node.end = node.start - 1;
        ADD(node);
        node.start = node.end = 0;
        ADD(node);
        node.kind = CUPTI_ACTIVITY_KIND_INVALID;
        kinds |= 1;
        ADD(node);
    }
}
