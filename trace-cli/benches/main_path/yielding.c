/* Two threads that do nothing but yield. On one processor, each call is a context switch. */
#include <pthread.h>
#include <sched.h>

static void *yield_often(void *unused) {
    for (int turn = 0; turn < 2000000; turn++) sched_yield();
    return unused;
}

int main(void) {
    pthread_t other;
    if (pthread_create(&other, NULL, yield_often, NULL) != 0) return 1;
    yield_often(NULL);
    return pthread_join(other, NULL);
}
