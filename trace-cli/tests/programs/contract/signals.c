/* Counts every signal that can be caught, until its standard input closes. Then prints the counts, and the values
 * that came by sigqueue. With an argument it first makes itself a group's leader, as `timeout` does. */
#include "common.h"

static volatile sig_atomic_t counts[NSIG], values, senders;

static void count(int number, siginfo_t *info, void *context) {
    (void)context;
    counts[number]++;
    if (info->si_code == SI_QUEUE) {
        values += info->si_value.sival_int;
        senders = info->si_pid;
    }
    CHECK(write(STDOUT_FILENO, ".", 1) == 1);
}

int main(int argc, char **argv) {
    struct sigaction action = {.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_RESTART};
    char byte;
    if (argc > 1 && argv[1]) CHECK(!setpgid(0, 0));
    sigfillset(&action.sa_mask);
    for (int number = 1; number <= SIGRTMAX; number++) sigaction(number, &action, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    while (read(STDIN_FILENO, &byte, 1) > 0) kill(getppid(), byte);
    printf("\n%d %d", values, senders);
    for (int number = 1; number <= SIGRTMAX; number++) printf(" %d", counts[number]);
    return 0;
}
