/* A timer's signal handler switches between two coroutines, wherever they are. Prints their calls of `tick`. */
#include "fibers.h"
#include <signal.h>
#include <sys/time.h>

static struct fiber home, fibers[2];
static volatile int current, switches;
static long ticks[2];

APART void tick(int own) { ticks[own]++; }

UNTRACED void preempt(int signal) {
    (void)signal;
    if (switches == 1000) return;
    switches++;
    current = 1 - current;
    transfer(&fibers[1 - current], &fibers[current]);
}

UNTRACED void spin(void) {
    int own = current;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    while (switches < 1000) tick(own);
    transfer(&fibers[own], &home);
}

int main(void) {
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    signal(SIGALRM, preempt);
    for (int i = 0; i < 2; i++) create(&fibers[i], spin, malloc(1 << 17), 1 << 17);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    transfer(&home, &fibers[0]);
    transfer(&home, &fibers[1 - current]);
    printf("%ld\n", ticks[0] + ticks[1]);
    return 0;
}
