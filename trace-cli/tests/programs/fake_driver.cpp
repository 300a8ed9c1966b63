// A stand-in for the CUDA driver, built from NVIDIA's header: each stream is busy until some time on a
// clock that is far from the host's. With MAIN, it is a program that puts regions on those streams.
#include <cuda.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

struct CUstream_st {
    unsigned long long id;
    long long busy_until;
    bool capturing;
};

static long long device_now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec + 777000000000LL;
}

#ifdef MAIN
#include <rtrace/lama.hpp>

struct Token {
    CUstream stream;
    CUstream getCUDAStream() const { return stream; }
};

static void launch(CUstream stream, int ms) { stream->busy_until = std::max(stream->busy_until, device_now()) + ms * 1000000LL; }

int main(int argc, char **) {
    CUstream_st one{7, 0, false}, other{8, 0, false}, graph{9, 0, true};
    Token token{&one};
    RTRACE_SECTION("warm up", RTRACE_CUDA_REGION("first", &other); cuInit(0));
    {
        RTRACE_REGION("enqueue");
        launch(&one, 300);
        LAMA_CUDAREGION("late", token);
        launch(&one, 100);
        RTRACE_SECTION("capture", LAMA_CUDAREGION("captured", &graph));
    }
    while (device_now() < one.busy_until) usleep(1000);
    // Then only the tracer's own thread can collect it.
    if (argc > 1) sleep(6), abort();
    RTRACE_CUDA_REGION("never done", &other);
    launch(&other, 100000);
    return 0;
}
#else
struct CUctx_st {};
struct CUevent_st {
    long long time;
};

static CUctx_st primary;
static thread_local int pushed;
static thread_local CUstreamCaptureMode capture_mode;

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) { return std::swap(*mode, capture_mode), CUDA_SUCCESS; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return *status = stream->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE, CUDA_SUCCESS;
}
CUresult cuStreamGetCtx(CUstream, CUcontext *context) { return *context = &primary, CUDA_SUCCESS; }
CUresult cuStreamGetId(CUstream stream, unsigned long long *id) { return *id = stream->id, CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return *stream = new CUstream_st{}, flags == CU_STREAM_NON_BLOCKING && pushed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuCtxGetId(CUcontext, unsigned long long *id) { return *id = 1, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = 2, pushed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuCtxPushCurrent(CUcontext) { return pushed++ ? (abort(), CUDA_SUCCESS) : CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *) { return pushed--, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned *flags, int *active) { return *flags = 0, *active = 1, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return *context = &primary, CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRelease(CUdevice) { abort(); }
CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return *event = new CUevent_st{}, flags == CU_EVENT_DEFAULT && pushed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuEventDestroy(CUevent event) { return delete event, CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) {
    return event->time = std::max(stream->busy_until, device_now()), stream->capturing ? (abort(), CUDA_SUCCESS) : CUDA_SUCCESS;
}
CUresult cuEventQuery(CUevent event) {
    if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) abort();
    return event->time <= device_now() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

// The header calls this _v2 from CUDA 13 on. Drivers keep both.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *ms, CUevent from, CUevent to) {
    return *ms = (to->time - from->time) / 1e6, cuEventQuery(to);
}
#endif
