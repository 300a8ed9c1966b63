/* The timed loops of the C programs. timed.rs has the same for Rust, and says what they take and print. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define UNTRACED __attribute__((no_instrument_function))
/* What an empty region holds, so that the compiler cannot join its two ends. */
#define NOTHING() __asm__ __volatile__("" ::: "memory")
#define BINS 100000

/* One enter and one leave. It is part of the loop, as the floor's and Rust's are. */
__attribute__((always_inline)) static inline void pair(void);

UNTRACED static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

UNTRACED static inline uint64_t ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)now_ns();
#endif
}

UNTRACED static void time_each(long pairs) {
    static uint32_t counts[BINS];
    memset(counts, 0, sizeof counts);
    double start = now_ns();
    uint64_t first = ticks(), last = first, worst = 0;
    for (long i = 0; i < pairs; i++) {
        pair();
        uint64_t now = ticks(), taken = now - last;
        counts[taken < BINS ? taken : BINS - 1]++;
        worst = taken > worst ? taken : worst;
        last = now;
    }
    double ns_per_tick = (now_ns() - start) / (last - first);
    int bin = BINS;
    for (long slower = 0; slower <= pairs / 10000;) slower += counts[--bin];
    printf("%f %f\n", bin * ns_per_tick, worst * ns_per_tick);
}

UNTRACED static void time_pairs(int argc, char **argv) {
    long warm_up, events;
    if (argc != 4 || sscanf(argv[2], "%ld", &warm_up) != 1 || sscanf(argv[3], "%ld", &events) != 1) exit(2);
    for (long i = 0; i < warm_up / 2; i++) pair();
    if (!strcmp(argv[1], "each")) {
        time_each(events / 2);
        return;
    }
    double start = now_ns();
    for (long i = 0; i < events / 2; i++) pair();
    printf("%f\n", (now_ns() - start) / events);
}
