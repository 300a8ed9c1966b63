/* Prints the monotonic clock just before and after each mark, over more than a second. */
#include "common.h"

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(void) {
    for (int i = 0; i < 21; i++) {
        usleep(i == 0 ? 0 : 1u << (i - 1));
        long long before = now();
        rtrace_mark("tick");
        printf("%lld %lld\n", before, now());
    }
    return 0;
}
