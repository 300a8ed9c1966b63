/* Every kind of NVTX call that rtrace takes, through NVIDIA's headers. It prints the depths that it gets. */
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static nvtxRangeId_t crossing;

static nvtxEventAttributes_t named(const char *text) {
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = text;
    return event;
}

static void *work(void *unused) {
    nvtxNameOsThreadW((uint32_t)syscall(SYS_gettid), L"wörker");
    nvtxRangePushW(L"wide 求");
    nvtxRangeEnd(crossing);
    nvtxRangePop();
    return unused;
}

int main(void) {
    pthread_t thread;
    nvtxNameOsThreadA((uint32_t)syscall(SYS_gettid), "driver");
    printf("%d ", nvtxRangePushA("outer"));
    nvtxEventAttributes_t inner = named("inner");
    inner.payloadType = NVTX_PAYLOAD_TYPE_INT32;
    inner.payload.iValue = -5;
    printf("%d ", nvtxRangePushEx(&inner));
    nvtxMarkA("here");
    printf("%d ", nvtxRangePop());

    /* This domain's ranges begin inside "outer", and end after it. */
    nvtxDomainHandle_t io = nvtxDomainCreateA("io");
    nvtxEventAttributes_t write = named(NULL), block = named("block");
    write.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    write.message.registered = nvtxDomainRegisterStringW(io, L"write");
    write.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
    write.payload.dValue = 0.5;
    printf("%d ", nvtxDomainRangePushEx(io, &write));
    printf("%d ", nvtxRangePop());
    printf("%d ", nvtxDomainRangePushEx(io, &block));
    nvtxDomainMarkEx(io, &block);
    nvtxDomainRangePop(io);
    nvtxDomainRangePop(io);
    printf("%d\n", nvtxRangePop());

    crossing = nvtxRangeStartA("crossing");
    nvtxRangeId_t overlapping = nvtxDomainRangeStartEx(io, &write);
    if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL)) return 1;
    nvtxDomainRangeEnd(io, overlapping);
    nvtxDomainDestroy(io);
    return 0;
}
