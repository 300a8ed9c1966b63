/* For the sanitizers: threads that share nothing, and a forked child that starts threads too.
 * With an argument the main thread then reads freed memory. */
#include "common.h"

static TRACED void allocate(void) {
    void *volatile block = malloc(64);
    free(block);
}

static void *loop(void *unused) {
    for (int i = 0; i < 50000; i++) allocate();
    return unused;
}

static UNTRACED void run_threads(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], NULL, loop, NULL));
    for (int i = 0; i < 4; i++) CHECK(!pthread_join(threads[i], NULL));
}

int main(int argc, char **argv) {
    int status;
    work();
    if (!fork()) {
        run_threads();
        _exit(0);
    }
    CHECK(wait(&status) > 0);
    printf("child %d\n", status);
    fflush(stdout);
    run_threads();
    char *volatile freed = malloc(1);
    free(freed);
    return argc > 1 && argv[1] && *freed == 'x';
}
