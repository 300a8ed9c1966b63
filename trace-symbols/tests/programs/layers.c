/* Functions that are exported, static, inlined, aliased and cloned. A test finds a line by the comment at its end. */
#include <stdio.h>
#include <stdlib.h>

#include "include/../include/layers.h"

__attribute__((noinline)) static void hidden(int value) { /* hidden begins */
    puts(value ? "some" : "none");
}

__attribute__((cold, noinline)) void complain(void) { fputs("negative\n", stderr); }

__attribute__((noinline)) static int scaled(int value, int factor) {
    for (int step = 0; step < value; step++) {
        sink += step * factor;
    }
    return sink;
}

static inline __attribute__((always_inline)) void middle(int value) {
    innermost(value); /* middle calls innermost */
}

int __outer_internal(int value) {
    if (value < 0) {
        complain();
        abort();
    }
    middle(value); /* outer calls middle */
    hidden(value);
    return scaled(value, 3) + scaled(value + 1, 3);
}
int outer(int value) __attribute__((weak, alias("__outer_internal")));

int main(int count, char **arguments) {
    (void)arguments;
    return outer(count) == 12345;
}
