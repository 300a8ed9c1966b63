/* Jumps past a scoped region every other time. */
#include <rtrace.h>

__attribute__((noinline)) static int step(int skip) {
    if (skip) goto out;
    RTRACE_REGION("skipped");
    skip += 2;
out:
    return skip;
}

int main(void) {
    RTRACE_REGION("main");
    int sum = 0;
    for (volatile int i = 0; i < 4; i++) sum += step(i % 2);
    RTRACE_REGION("last");
    return sum != 6;
}
