/* Leaves by the `exit` system call, which ends one thread and runs no destructor. The argument says which thread is last:
 *   alone    the main thread, which is the only one
 *   main     the main thread, after a worker has left in the same way
 *   worker   a worker, after the main thread has left in the same way
 *   pthread  a worker, after the main thread has called pthread_exit
 *   return   a worker that returns, after the main thread has left by the system call */
#define _GNU_SOURCE
#include <pthread.h>
#include <rtrace.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAIN_STATUS = 3, WORKER_STATUS = 5 };

static pthread_t main_thread;

static void never_runs(void) { _exit(99); }

static void *leave_at_once(void *unused) {
    RTRACE_SECTION("worker", (void)0);
    syscall(SYS_exit, WORKER_STATUS);
    return unused;
}

static void *outlive_main(void *how) {
    pthread_join(main_thread, NULL);
    /* The writer thread looks three times in this while, and must not take itself for the last thread. */
    usleep(350000);
    if (strcmp(how, "return")) leave_at_once(NULL);
    RTRACE_SECTION("worker", (void)0);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t worker;
    if (argc != 2) return 98;
    atexit(never_runs);
    main_thread = pthread_self();
    RTRACE_SECTION("main", (void)0);
    if (!strcmp(argv[1], "main")) {
        pthread_create(&worker, NULL, leave_at_once, NULL);
        pthread_join(worker, NULL);
        /* A joined thread may not have left the kernel yet. */
        usleep(100000);
    } else if (strcmp(argv[1], "alone")) {
        pthread_create(&worker, NULL, outlive_main, argv[1]);
        if (!strcmp(argv[1], "pthread")) pthread_exit(NULL);
    }
    syscall(SYS_exit, MAIN_STATUS);
    return 97;
}
