/* Records the same irregular calls ROUNDS times over, each of 2,000 events. */
#include "common.h"

static unsigned state;

static inline unsigned next(void) { return (state = state * 1103515245u + 12345u) >> 16; }

__attribute__((noinline)) void five_hundred_pairs(void) {
    for (int i = 0; i < 500; i++) {
        RTRACE_REGION("pair");
        __asm__ __volatile__("" ::: "memory");
    }
}

__attribute__((noinline)) void irregular(void) {
    for (int i = 0; i < 250; i++) {
        RTRACE_REGION("outer");
        if (next() % 2) RTRACE_SECTION("one", next());
        else RTRACE_SECTION("other", next());
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (long rounds = atol(argv[1]); rounds > 0; rounds--) {
        five_hundred_pairs();
        irregular();
    }
    return 0;
}
