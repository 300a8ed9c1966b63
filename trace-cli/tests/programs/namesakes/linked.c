/* Calls two parts, 2 and 3 times. With an argument, it calls only the second. */
int first(int calls);
int second(int calls);

static __attribute__((noinline)) int looks_like_fortran_(int value) { return value; }

int main(int argc, char **argv) {
    (void)argv;
    if (argc == 1 && first(2) != 2) return 1;
    return looks_like_fortran_(second(3) != 3);
}
