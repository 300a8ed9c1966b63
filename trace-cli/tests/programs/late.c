/* Records from a thread's destructor, from exit handlers, and from a thread that outlives main. */
#include "common.h"
#include <stdatomic.h>

static pthread_key_t key;
static atomic_int looping;

static void *forever(void *unused) {
    for (;; looping = 1) record("detached", 1);
    return unused;
}

static void thread_ends(void *unused) {
    (void)unused;
    record("thread destructor", 1);
}

static void *brief(void *unused) {
    record("brief", 1);
    pthread_setspecific(key, &key);
    return unused;
}

static void registered_early(void) { record("early handler", 1); }
static void registered_late(void) { record("late handler", 1); }
__attribute__((destructor)) static void unloaded(void) { record("destructor", 100000); }

int main(void) {
    atexit(registered_early);
    record("main", 1);
    atexit(registered_late);
    CHECK(pthread_key_create(&key, thread_ends) == 0);
    join(spawn(brief, 0));
    pthread_detach(spawn(forever, 0));
    while (!looping) sched_yield();
    return 0;
}
