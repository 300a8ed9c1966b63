/* The corners of <ucontext.h>. It prints what it computes, which tracing must not change. */
#include "fibers.h"
#include <errno.h>

static ucontext_t home, first, second, checkpoint;
static char stacks[2][4 * STACK_BYTES];
static long napped;

#define PREPARE(context, stack, link) \
    getcontext(&(context)); \
    (context).uc_stack.ss_sp = (stack); \
    (context).uc_stack.ss_size = sizeof(stack); \
    (context).uc_link = (link)

/* Its last arguments are on the stack. */
APART void takes_nine(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
    printf("%d %d %d %d %d %d %d %d %d\n", a, b, c, d, e, f, g, h, i);
}

/* It is resumed through the other's uc_link, and goes straight to work. */
APART void linked_to(void) {
    swapcontext(&first, &second);
    nap(&napped);
}

APART void by_link(void) {
    PREPARE(first, stacks[0], &home);
    makecontext(&first, linked_to, 0);
    PREPARE(second, stacks[1], &first);
    makecontext(&second, (void (*)(void))takes_nine, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    swapcontext(&home, &first);
}

APART void quits(void) { setcontext(&home); }
APART void calls_quits(void) { quits(); }

APART void by_setcontext(void) {
    PREPARE(first, stacks[0], NULL);
    makecontext(&first, calls_quits, 0);
    swapcontext(&home, &first);
}

/* It yields with getcontext and setcontext. */
APART void checkpoints(void) {
    volatile int has_yielded = 0;
    getcontext(&checkpoint);
    if (!has_yielded++) setcontext(&home);
}

/* One saved context is resumed three times. */
APART void resumed_thrice(void) {
    static int returns;
    PREPARE(first, stacks[0], &home);
    makecontext(&first, checkpoints, 0);
    errno = 42;
    swapcontext(&home, &first);
    printf("%d %d\n", ++returns, errno);
    if (returns < 3) setcontext(returns == 1 ? &checkpoint : &home);
}

APART void inner(void) { swapcontext(&second, &first); }

/* A coroutine's stack is an array on another's. */
APART void outer(void) {
    char stack[STACK_BYTES];
    PREPARE(second, stack, &first);
    makecontext(&second, inner, 0);
    swapcontext(&first, &second);
    swapcontext(&first, &second);
}

APART void nested(void) {
    PREPARE(first, stacks[0], &home);
    makecontext(&first, outer, 0);
    swapcontext(&home, &first);
}

APART void forgotten(void) { swapcontext(&first, &home); }

/* It abandons a coroutine, whose stack later calls run over. */
APART void abandons(void) {
    char stack[STACK_BYTES];
    PREPARE(first, stack, NULL);
    makecontext(&first, forgotten, 0);
    swapcontext(&home, &first);
}

APART void descend(int levels) {
    volatile char frame[512];
    frame[0] = 0;
    if (levels > 1) descend(levels - 1);
    if (levels == 10) by_setcontext();
    frame[0]++;
}

int main(void) {
    by_link();
    by_setcontext();
    resumed_thrice();
    nested();
    abandons();
    descend(20);
    fprintf(stderr, "%ld\n", napped);
    return 0;
}
