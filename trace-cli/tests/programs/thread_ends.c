/* For -finstrument-functions: threads leave by pthread_exit or are cancelled, from inside two calls. Then the program
 * sleeps. It prints the nanoseconds for which the threads existed. */
#include "contract/common.h"

static TRACED void leave(void) {
    nap(10);
    pthread_exit(NULL);
}

static TRACED void cancelled(void) {
    nap(10);
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

static void *worker(void *is_cancelled) {
    if (is_cancelled) cancelled();
    leave();
    return NULL;
}

static UNTRACED long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

int main(void) {
    long began = now();
    for (long i = 0; i < 6; i++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, worker, (void *)(i % 2)) && !pthread_join(thread, NULL));
    }
    printf("%ld\n", now() - began);
    nap(300);
    return 0;
}
