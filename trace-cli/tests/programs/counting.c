/* counting FILE THREADS ROUNDS [ENDING]: threads record, and keep count outside the trace.
 *
 * FILE holds 64-bit words: the process id; how many events each of four threads has recorded; and
 * those counts again, from just before an ENDING. A thread enters "thread N", and then in round R enters
 * "step R%7", sets "round" to R and leaves. After ROUNDS, of which the first thread
 * does a thousandth, the program prints "done" and returns 42.
 * With an ENDING, the second thread ends the process so after its rounds, while the others go on. */
#include "common.h"
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define MOST 4

static _Atomic uint64_t *words;
static uint64_t rounds;
static const char *ending;

static void end(void) {
    for (int number = 1; number <= MOST; number++) words[MOST + number] = words[number];
    if (!strcmp(ending, "exit")) exit(43);
    if (!strcmp(ending, "_exit")) _exit(7);
    if (!strcmp(ending, "abort")) abort();
    if (!strcmp(ending, "term")) raise(SIGTERM);
    if (!strcmp(ending, "segfault")) *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    CHECK(!"a known ending");
}

static void *run(void *argument) {
    static const char *steps[] = {"step 0", "step 1", "step 2", "step 3", "step 4", "step 5", "step 6"};
    int number = (int)(intptr_t)argument;
    uint64_t events = 0;
    char name[32];
    snprintf(name, sizeof name, "thread %d", number);
    errno = EDOM;
    rtrace_thread_name(name);
    rtrace_enter(name);
    words[number] = ++events;
    for (uint64_t round = 0; round < (number == 1 ? rounds / 1000 : rounds) || (ending && number != 2); round++) {
        rtrace_enter(steps[round % 7]);
        words[number] = ++events;
        rtrace_counter("round", (double)round);
        words[number] = ++events;
        rtrace_leave(steps[round % 7]);
        words[number] = ++events;
        CHECK(errno == EDOM);
        /* The first thread is slow, so that its ring stays small. */
        if (number == 1) usleep(100);
    }
    if (ending) end();
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc >= 4 && atoi(argv[2]) <= MOST);
    alarm(120);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* The C library's open would be recorded, as an event that no thread has counted. */
    int file = (int)syscall(SYS_openat, AT_FDCWD, argv[1], O_RDWR);
    words = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(words != MAP_FAILED);
    words[0] = (uint64_t)getpid();
    rounds = strtoull(argv[3], NULL, 10);
    ending = argv[4];
    pthread_t threads[MOST + 1];
    for (int number = 2; number <= atoi(argv[2]); number++) threads[number] = spawn(run, number);
    run((void *)1);
    for (int number = 2; number <= atoi(argv[2]); number++) join(threads[number]);
    puts("done");
    return 42;
}
