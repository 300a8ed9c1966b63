/* Uses each function of the C interface, on three threads. */
#include "common.h"

static void *worker(void *argument) {
    int number = (int)(intptr_t)argument;
    char name[32];
    snprintf(name, sizeof name, "worker %d", number);
    rtrace_thread_name(name);
    /* One buffer holds one name after another. */
    for (int i = 0; i < 300 * number; i++) {
        snprintf(name, sizeof name, "task %d", i % 3);
        record(name, 1);
    }
    return NULL;
}

int main(void) {
    rtrace_thread_name("driver");
    rtrace_enter("outer");
    rtrace_mark("ready");
    rtrace_counter("level", -2.5);
    record("inner", 2);
    rtrace_flush();
    pthread_t first = spawn(worker, 1), second = spawn(worker, 2);
    join(first);
    join(second);
    rtrace_leave("outer");
    puts("done");
    return 0;
}
