/* Prints what the timers and the last time make of a sleep and of work, beside its own readings. */
#include <rtrace.h>
#include <stdio.h>
#include <time.h>

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void nap(void) {
    RTRACE_REGION("nap");
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

int main(void) {
    RTRACE_REGION("main");
    double before = now(CLOCK_MONOTONIC);
    for (int round = 0; round < 2; round++) {
        rtrace_timer_start(RTRACE_WALL, 63);
        rtrace_timer_start(RTRACE_CPU, 63);
        nap();
        rtrace_timer_stop(RTRACE_CPU, 63);
        rtrace_timer_stop(RTRACE_WALL, 63);
    }
    printf("%f %f\n", rtrace_timer_elapsed(RTRACE_WALL, 63), rtrace_timer_elapsed(RTRACE_CPU, 63));
    printf("%f %.9f\n", now(CLOCK_MONOTONIC) - before, RTRACE_LAST_TIME("nap"));

    rtrace_timer_start(RTRACE_CPU, 0);
    for (double start = now(CLOCK_THREAD_CPUTIME_ID); now(CLOCK_THREAD_CPUTIME_ID) < start + 0.05;) continue;
    printf("%f\n", rtrace_timer_elapsed(RTRACE_CPU, 0));
    rtrace_timer_stop(RTRACE_CPU, 0);
    printf("%f\n", rtrace_timer_elapsed(RTRACE_CPU, 0));
    rtrace_timer_clear(RTRACE_CPU, 0);
    rtrace_timer_stop(RTRACE_CPU, 0);
    printf("%f\n", rtrace_timer_elapsed(RTRACE_CPU, 0));
    printf("%d %d %d %f\n", rtrace_timer_start(RTRACE_WALL, 64), rtrace_timer_stop(RTRACE_CPU, -1),
           rtrace_timer_clear(2, 0), rtrace_timer_elapsed(RTRACE_WALL, 64));
    return 0;
}
