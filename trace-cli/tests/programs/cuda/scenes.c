/* A CUDA program, on the stand-in. Its argument says what it does. */
#include "../common.h"
#include "stand_in.h"

static void exit_in_handler(int number) { _exit(number == SIGUSR1 ? 0 : 1); }

static void launch_many(const char *symbol, int count) {
    for (int i = 0; i < count; i++) launch(symbol, 7, FINISHES);
}

/* Stream 7 hangs with a launch of each kind behind it, while stream 8 goes on. */
static void hang(void) {
    launch_many("before", 500);
    launch("_Z4spinPi", 7, HANGS);
    for (int i = 0; i < LAUNCHERS; i++) launch("behind", 7, HANGS);
    launch_graph(7, HANGS);
    launch_graph(7, HANGS);
    launch("beside", 8, FINISHES);
    await_flushes(3);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
#define IS(scene) (!strcmp(argv[1], scene))
    if (IS("worker")) {
        /* As a worker of Python's, which starts CUDA for itself. */
        int status;
        if (fork()) return wait(&status) < 0 || status;
        start_cuda();
        launch_many("work", 3);
        _exit(0);
    }
    RTRACE_REGION("main");
    start_cuda();
    if (IS("") || IS("lose") || IS("pause") || IS("kill")) act_out(IS("lose"));
    if (IS("pause")) {
        rtrace_pause();
        act_out(0);
        rtrace_resume();
    } else if (IS("kill")) {
        await_flushes(1);
        raise(SIGKILL);
    } else if (IS("poll")) {
        printf("%d\n", poll_and_get());
    } else if (IS("graph")) {
        launch_graph(7, FINISHES);
    } else if (IS("no work")) {
        launch("failed", 7, FAILS);
        launch("captured", 7, CAPTURED);
        launch_graph(7, CAPTURED);
        launch("filtered", 7, FINISHES);
        launch_many("work", 1);
    } else if (IS("jammed")) {
        launch_many("work", 3);
        jam_cupti();
        signal(SIGUSR1, exit_in_handler);
        raise(SIGUSR1);
    } else if (IS("vfork")) {
        if (!vfork()) _exit(0);
        launch_many("work", 3);
    } else if (IS("hang")) {
        hang();
        raise(SIGKILL);
    } else if (IS("long")) {
        hang();
        finish_hung_kernels();
    } else if (IS("unfinished")) {
        launch("_Z4spinPi", 7, HANGS);
    } else if (IS("blocked")) {
        launch("before", 7, FINISHES);
        launch("_Z4spinPi", 7, BLOCKS);
        await_flushes(3);
        raise(SIGKILL);
    }
    return 0;
}
