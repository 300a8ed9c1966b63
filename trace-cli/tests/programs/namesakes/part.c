/* ENTRY, which the command line names, calls a static `prepare`. Tests copy this file under several names. */
#include "shared.h"

static __attribute__((noinline)) int prepare(int value) { return value + 1; }

int ENTRY(int calls) {
    int sum = 0;
    for (int i = 0; i < calls; i++) sum = prepare(sum);
    return clamp(sum);
}
