/* A program that profiles some of its kernels itself, as torch.profiler does, and prints what it has got.
 *
 * "old" subscribes first, and gives up if it cannot. "new" only replaces the buffers and the clock. "dlsym" is like
 * "old", and looks its first function up by name. "first" is like "new", and starts before CUDA does. */
#include "../common.h"

#include <cupti.h>
#include <dlfcn.h>

#include "stand_in.h"

#define OWN_TIME 1234

static int kernels, others, strangers, wrong_times, has_own_clock;
static uint64_t began;
static _Alignas(8) uint8_t own_buffer[1 << 16];

static uint64_t own_clock(void) { return OWN_TIME; }

static void on_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *call) {
    (void)data, (void)domain, (void)id, (void)call;
}

static void request(uint8_t **buffer, size_t *size, size_t *most) {
    *buffer = own_buffer;
    *size = sizeof own_buffer;
    *most = 0;
}

static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)context, (void)stream, (void)size;
    strangers += buffer != own_buffer;
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS;) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            others++;
            continue;
        }
        uint64_t start = ((CUpti_ActivityKernel9 *)record)->start;
        kernels++;
        wrong_times += has_own_clock ? start != OWN_TIME : start < began;
    }
}

static void start_profiler(const char *kind) {
    CUpti_SubscriberHandle subscriber;
    began = time(NULL) * 1000000000ULL;
    if (!strcmp(kind, "old")) {
        CHECK(cuptiSubscribe(&subscriber, on_call, NULL) == CUPTI_SUCCESS);
    } else if (!strcmp(kind, "dlsym")) {
        __typeof__(&cuptiSubscribe) subscribe = dlsym(dlopen("libcupti-fake.so.13", RTLD_NOW), "cuptiSubscribe");
        CHECK(subscribe(&subscriber, on_call, NULL) == CUPTI_SUCCESS);
    } else {
        has_own_clock = 1;
        cuptiActivityRegisterTimestampCallback(own_clock);
    }
    cuptiActivityRegisterCallbacks(request, complete);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    RTRACE_REGION("main");
    if (!strcmp(argv[1], "first")) {
        start_profiler(argv[1]);
        start_cuda();
    } else {
        start_cuda();
        launch("before", 7, FINISHES);
        launch("before", 7, FINISHES);
        start_profiler(argv[1]);
    }
    launch("profiled", 7, FINISHES);
    launch("profiled", 7, FINISHES);
    launch_graph(7, FINISHES);
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    launch("after", 7, FINISHES);
    printf("%d %d %d %d\n", kernels, others, strangers, wrong_times);
    if (getenv("KILLED")) raise(SIGKILL);
    return 0;
}
