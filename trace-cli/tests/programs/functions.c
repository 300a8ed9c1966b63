/* For -finstrument-functions: static, inlined and recursive functions. */
#include <errno.h>
#include <stdio.h>

static inline int twice(int value) { return 2 * value; }

static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__attribute__((noinline)) static void fails(void) { errno = EDOM; }

int exported(int value) { return twice(value) + twice(1); }

int main(void) {
    int sum = fibonacci(20);
    for (int i = 0; i < 10; i++) sum += exported(i);
    fails();
    if (errno != EDOM) return 1;
    printf("%d\n", sum);
    return 0;
}
