/* turns SCENE: `read_block` and `write_block` each run 20 times, in a coroutine each, and nap before and after they
 * are suspended. Prints the nanoseconds that each has napped.
 *
 *   scheduled  a scheduler resumes each in turn, and they yield through a function
 *   direct     they call the switch themselves
 *   symmetric  each switches straight to the other
 *   arrays     as direct, with stacks that are arrays in main's frame
 *   threads    as direct, with each turn on a new thread
 *   paused     as scheduled, with recording paused and resumed while both are suspended */
#include "fibers.h"
#include <pthread.h>

#define CALLS 20

static struct fiber scheduler, fibers[2];
static const char *scene;
static long napped[2];
static int is_done[2];

UNTRACED int is_scene(const char *name) { return strcmp(scene, name) == 0; }

APART void yield(int own) {
    TRACED;
    transfer(&fibers[own], &scheduler);
}

UNTRACED void suspend(int own) {
    if (is_scene("scheduled") || is_scene("paused")) {
        yield(own);
    } else {
        transfer(&fibers[own], is_scene("symmetric") ? &fibers[1 - own] : &scheduler);
    }
}

APART void read_block(void) {
    TRACED;
    nap(&napped[0]);
    suspend(0);
    nap(&napped[0]);
}

APART void write_block(void) {
    TRACED;
    nap(&napped[1]);
    suspend(1);
    nap(&napped[1]);
}

APART void task(int own) {
    TRACED;
    for (int i = 0; i < CALLS; i++) (own ? write_block : read_block)();
}

UNTRACED void run(int own) {
    task(own);
    is_done[own] = 1;
    transfer(&fibers[own], &scheduler);
}

UNTRACED void run_first(void) { run(0); }
UNTRACED void run_second(void) { run(1); }

APART void resume(int which) {
    TRACED;
    transfer(&scheduler, &fibers[which]);
}

UNTRACED void *resume_untraced(void *which) {
    transfer(&scheduler, &fibers[(intptr_t)which]);
    return NULL;
}

APART void schedule(void) {
    TRACED;
    for (intptr_t turn = 0; !is_done[0] || !is_done[1]; turn++) {
        pthread_t thread;
        if (is_done[turn % 2]) continue;
#ifdef ANNOTATED
        if (is_scene("paused") && turn == 4) rtrace_pause();
        if (is_scene("paused") && turn == 14) rtrace_resume();
#endif
        if (!is_scene("threads")) {
            resume(turn % 2);
        } else if (pthread_create(&thread, NULL, resume_untraced, (void *)(turn % 2)) || pthread_join(thread, NULL)) {
            abort();
        }
    }
}

int main(int argc, char **argv) {
    char arrays[2 * STACK_BYTES];
    scene = argv[argc - 1];
    char *stacks = is_scene("arrays") ? arrays : malloc(sizeof arrays);
    /* The loader needs much of a small stack to bind a function. */
    nap(&(long){0});
    create(&fibers[0], run_first, stacks, STACK_BYTES);
    create(&fibers[1], run_second, stacks + STACK_BYTES, STACK_BYTES);
    schedule();
    printf("%ld %ld\n", napped[0], napped[1]);
    return 0;
}
