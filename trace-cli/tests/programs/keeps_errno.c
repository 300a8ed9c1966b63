/* Checks errno after calls that start the writer, add a thread, grow a ring and wait for it. */
#include "common.h"

#define KEEPS_ERRNO(call) \
    do { \
        errno = EDOM; \
        call; \
        CHECK(errno == EDOM); \
    } while (0)

static void *calls(void *unused) {
    for (int i = 0; i < 200000; i++) KEEPS_ERRNO(record("step", 1));
    KEEPS_ERRNO(rtrace_thread_name("named"));
    KEEPS_ERRNO(rtrace_mark("mark"));
    KEEPS_ERRNO(rtrace_counter("counter", 1));
    KEEPS_ERRNO(rtrace_flush());
    return unused;
}

int main(void) {
    calls(NULL);
    join(spawn(calls, 0));
    return 0;
}
