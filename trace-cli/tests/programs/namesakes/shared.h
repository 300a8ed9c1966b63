/* Every file that includes this has a copy of the one function. */
static __attribute__((noinline)) int clamp(int value) { return value < 0 ? 0 : value; }
