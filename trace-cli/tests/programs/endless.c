/* endless FILE THREADS: records until it is killed.
 *
 * FILE holds 64-bit words: the process id, then how many events each thread has recorded. A thread
 * enters "thread N", and then in round R enters "step R%7", sets "round" to R and leaves. */
#include "common.h"
#include <stdatomic.h>
#include <sys/mman.h>

static _Atomic uint64_t *words;

static void *run(void *argument) {
    static const char *steps[] = {"step 0", "step 1", "step 2", "step 3", "step 4", "step 5", "step 6"};
    int number = (int)(intptr_t)argument;
    uint64_t events = 0;
    char name[32];
    snprintf(name, sizeof name, "thread %d", number);
    rtrace_thread_name(name);
    rtrace_enter(name);
    words[number] = ++events;
    for (uint64_t round = 0;; round++) {
        rtrace_enter(steps[round % 7]);
        words[number] = ++events;
        rtrace_counter("round", (double)round);
        words[number] = ++events;
        rtrace_leave(steps[round % 7]);
        words[number] = ++events;
        /* The first thread is slow, so that its ring stays small. */
        if (number == 1) usleep(100);
    }
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    alarm(120);
    words = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    CHECK(words != MAP_FAILED);
    words[0] = (uint64_t)getpid();
    for (int number = 2; number <= atoi(argv[2]); number++) spawn(run, number);
    run((void *)1);
}
