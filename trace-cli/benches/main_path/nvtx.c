/* An NVTX range with a registered name, as NCCL makes around each collective. DOMAIN names its domain, if it has one. */
#include "timed.h"

#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain;
static nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};

static inline void pair(void) {
    nvtxDomainRangePushEx(domain, &event);
    nvtxDomainRangePop(domain);
}

int main(int argc, char **argv) {
    const char *name = getenv("DOMAIN");
    domain = name ? nvtxDomainCreateA(name) : NULL;
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "region");
    time_pairs(argc, argv);
    return 0;
}
