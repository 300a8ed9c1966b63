/* The timed loop of the C programs. Each takes WARM_UP and EVENTS, and prints nanoseconds per event. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function))

/* One enter and one leave. */
static inline void pair(void);

UNTRACED static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

UNTRACED static void time_pairs(char **argv) {
    long warm_up, events;
    if (sscanf(argv[1], "%ld", &warm_up) != 1 || sscanf(argv[2], "%ld", &events) != 1) exit(2);
    for (long i = 0; i < warm_up / 2; i++) pair();
    double start = now_ns();
    for (long i = 0; i < events / 2; i++) pair();
    printf("%f\n", (now_ns() - start) / events);
}
