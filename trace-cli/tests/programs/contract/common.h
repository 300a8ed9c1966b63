/* What the programs of the guest's contract share. They are built with -finstrument-functions, and print the same
 * with rtrace as without it. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define UNTRACED __attribute__((no_instrument_function))
#define TRACED __attribute__((noinline))

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: failed: %s: %s\n", __FILE__, __LINE__, #condition, strerror(errno)); \
            _exit(99); \
        } \
    } while (0)

/* So many calls fill a thread's first buffers several times over. */
#define STEPS 200000

static TRACED void step(void) { __asm__ volatile(""); }

static inline UNTRACED void nap(long milliseconds) {
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left)) continue;
}

/* Records enough to grow the buffer, and then rests while the writer thread makes its rounds. */
static inline UNTRACED void work(void) {
    for (int i = 0; i < STEPS; i++) step();
    nap(50);
}
