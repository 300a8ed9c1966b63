/* The main thread ends first, so the process must end when its last own thread does. */
#include "common.h"

static pthread_t main_thread;

static void *survivor(void *unused) {
    join(main_thread);
    record("survivor", 10);
    puts("done");
    return unused;
}

int main(void) {
    record("main", 1);
    main_thread = pthread_self();
    spawn(survivor, 0);
    pthread_exit(NULL);
}
