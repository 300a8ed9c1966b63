/* crowd COUNT ROUNDS [roomy]: that many coroutines each call `step` three times, which yields. Each round starts new
 * ones on the same stacks. Their bodies never return. With `roomy`, each step is under a large frame. */
#include "fibers.h"

static struct fiber scheduler, *running;
static int is_roomy;

APART void step(void) {
    TRACED;
    transfer(running, &scheduler);
}

APART void roomy(void) {
    TRACED;
    volatile char buffer[40 << 10];
    buffer[0] = 0;
    step();
    buffer[0]++;
}

APART void body(void) {
    TRACED;
    for (int i = 0; i < 3; i++) (is_roomy ? roomy : step)();
    transfer(running, &scheduler);
}

APART void resume(struct fiber *fiber) {
    TRACED;
    running = fiber;
    transfer(&scheduler, fiber);
}

int main(int argc, char **argv) {
    if (argc < 3) return 1;
    size_t count = atoi(argv[1]);
    is_roomy = argc > 3;
    size_t stack_bytes = is_roomy ? STACK_BYTES + (48 << 10) : STACK_BYTES;
    struct fiber *fibers = calloc(count, sizeof *fibers);
    char *stacks = malloc(count * stack_bytes);
    for (int round = 0; round < atoi(argv[2]); round++) {
        for (size_t i = 0; i < count; i++) create(&fibers[i], body, stacks + i * stack_bytes, stack_bytes);
        for (size_t turn = 0; turn < 4 * count; turn++) resume(&fibers[turn % count]);
    }
    return 0;
}
