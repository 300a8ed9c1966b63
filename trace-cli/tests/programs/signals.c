/* For -finstrument-functions: a fast timer's handler interrupts a loop. Prints both counts. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static volatile sig_atomic_t handled;
static volatile long worked;

static void handler(int signal) {
    (void)signal;
    handled++;
}

static void work(void) { worked++; }

int main(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (handled < 1000) work();
    signal(SIGALRM, SIG_IGN);
    printf("%ld %d\n", worked, (int)handled);
    return 0;
}
