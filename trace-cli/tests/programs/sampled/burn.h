/* Functions that take a known time on a processor. Include it first. */
#define _GNU_SOURCE
#include <time.h>

static inline long long read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline long long running_ns(void) { return read_ns(CLOCK_THREAD_CPUTIME_ID); }

/* Defines a function that runs in its own code for so many milliseconds of the thread's time. */
#define BURNER(name) \
    __attribute__((noinline)) void name(long milliseconds) { \
        volatile double sum = sizeof #name + __LINE__; \
        long long end = running_ns() + milliseconds * 1000000LL; \
        while (running_ns() < end) \
            for (int step = 0; step < 100000; step++) sum += step; \
    }
