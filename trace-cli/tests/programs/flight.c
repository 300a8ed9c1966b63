/* A job of steps, for the flight recorder.
 *
 *     flight STEPS [hang | spin]
 *
 * A step takes a millisecond, and has a thousand calls of `inner`. With `hang`, the program then prints a line and sleeps in
 * `asleep`. With `spin`, it spins there. */
#include <rtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void step(void) {
    RTRACE_REGION("step");
    for (int call = 0; call < 1000; call++) {
        RTRACE_REGION("inner");
    }
    usleep(1000);
}

int main(int argc, char **argv) {
    RTRACE_REGION("main");
    for (int left = atoi(argv[1]); left > 0; left--) {
        step();
    }
    if (argc > 2) {
        RTRACE_REGION("asleep");
        printf("%d\n", getpid());
        fflush(stdout);
        while (argv[2][0] == 's') {
            __asm__ volatile("");
        }
        pause();
    }
    return 0;
}
