/* Turns on every floating-point trap and rounds upwards, before its first event. Then prints the state. */
#include "common.h"
#include <fenv.h>

/* They are there only under rtrace. */
extern double rtrace_wall_time(void) __attribute__((weak));
extern int rtrace_timer_start(int clock, int index) __attribute__((weak));
extern int rtrace_timer_stop(int clock, int index) __attribute__((weak));

static UNTRACED void *record_and_print(void *unused) {
    if (rtrace_wall_time) rtrace_timer_start(0, 1);
    step();
    /* A thread that has gone quiet makes the writer's pacing divide by zero. */
    nap(300);
    work();
    if (rtrace_wall_time) {
        rtrace_timer_stop(0, 1);
        rtrace_wall_time();
    }
    printf("traps %x flags %x rounding %x\n", fegetexcept(), fetestexcept(FE_ALL_EXCEPT), fegetround());
    return unused;
}

UNTRACED int main(int argc, char **argv) {
    pthread_t thread;
    CHECK(argc == 2 && !fesetround(FE_UPWARD));
    if (!strcmp(argv[1], "traps")) feenableexcept(FE_ALL_EXCEPT);
    record_and_print(NULL);
    CHECK(!pthread_create(&thread, NULL, record_and_print, NULL) && !pthread_join(thread, NULL));
    return 0;
}
