/* Leaves a region that was never entered, and one that another thread entered. */
#include "common.h"

static void *other(void *unused) {
    rtrace_thread_name("thread B");
    rtrace_leave("job");
    return unused;
}

int main(void) {
    rtrace_thread_name("thread A");
    rtrace_leave("boot");
    record("work", 1);
    rtrace_enter("job");
    join(spawn(other, 0));
    return 0;
}
