/* What the programs that use the C interface share. Include it first. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <rtrace.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            _exit(99); \
        } \
    } while (0)

static inline void record(const char *name, long calls) {
    for (long i = 0; i < calls; i++) {
        rtrace_enter(name);
        rtrace_leave(name);
    }
}

static inline pthread_t spawn(void *(*body)(void *), intptr_t argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, (void *)argument) == 0);
    return thread;
}

static inline void join(pthread_t thread) { CHECK(pthread_join(thread, NULL) == 0); }
