/* forks CHILDREN [PROGRAM]: forks them in turn while another thread records, and prints that thread's count.
 * Each child ends by becoming `PROGRAM 5`. */
#include "common.h"
#include <stdatomic.h>

static atomic_int stop;
static atomic_long busy_calls;

static void *busy(void *unused) {
    for (; !stop; busy_calls++) record("busy", 1);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    record("before", 3);
    pthread_t thread = spawn(busy, 0);
    while (busy_calls == 0) sched_yield();
    /* Every second child records nothing, and must leave no file. */
    for (int i = 0; i < 2 * atoi(argv[1]); i++) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            record("child", i % 2 * 2);
            if (argc > 2) execl(argv[2], argv[2], "5", (char *)NULL);
            exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    stop = 1;
    join(thread);
    record("after", 1);
    printf("%ld\n", (long)busy_calls);
    return 0;
}
