/* Calls an empty function that -finstrument-functions gives its two hooks. */
#include "timed.h"

__attribute__((noinline)) static void empty(void) {}

UNTRACED static inline void pair(void) { empty(); }

UNTRACED int main(int argc, char **argv) {
    time_pairs(argc, argv);
    return 0;
}
