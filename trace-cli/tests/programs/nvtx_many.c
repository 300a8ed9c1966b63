/* Makes argv[2] NVTX ranges, of the kind that argv[1] says. */
#define _GNU_SOURCE
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static nvtxDomainHandle_t domain;
static int count;

static void push_in_domain(const char *text) {
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, text);
    nvtxDomainRangePushEx(domain, &event);
}

static void *repeat_in_domain(void *text) {
    for (int i = 0; i < count; i++) {
        push_in_domain(text);
        nvtxDomainRangePop(domain);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
#define IS(kind) (!strcmp(argv[1], kind))
    char text[99];
    count = atoi(argv[2]);
    domain = nvtxDomainCreateA("library");
    if (IS("domain")) {
        repeat_in_domain("call");
    } else if (IS("threads")) {
        pthread_t thread;
        push_in_domain("outer");
        if (pthread_create(&thread, NULL, repeat_in_domain, "in thread") || pthread_join(thread, NULL)) return 1;
        pid_t child = fork();
        repeat_in_domain(child ? "in parent" : "in child");
        nvtxDomainRangePop(domain);
        if (child && (wait(NULL) != child || raise(SIGKILL))) return 1;
    } else {
        for (int i = 0; i < count; i++) {
            if (IS("steps")) {
                sprintf(text, "step %d", i);
                push_in_domain(text);
                nvtxDomainRangePop(domain);
                sprintf(text, "epoch %d", 10 + i);
                nvtxRangeEnd(nvtxRangeStartA(text));
                continue;
            }
            if (IS("operators")) {
                /* As PyTorch's emit_nvtx names them. */
                sprintf(text, "aten::%s, seq = %d, op_id = %d", i % 2 ? "add" : "mm", i / 2, i);
            } else if (IS("digits")) {
                sprintf(text, "request %d of 7", i);
            } else {
                sprintf(text, "%c%c%c%c", 'a' + i % 26, 'a' + i / 26 % 26, 'a' + i / 676 % 26, 'a' + i / 17576);
            }
            nvtxRangePushA(text);
            nvtxRangePop();
        }
    }
    return 0;
}
