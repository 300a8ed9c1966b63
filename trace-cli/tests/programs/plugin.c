/* A shared object whose ENTRY calls its static HIDDEN. Both names come from the command line. */
static int HIDDEN(int value) { return value + 1; }

int ENTRY(int calls) {
    int sum = 0;
    for (int i = 0; i < calls; i++) sum = HIDDEN(sum);
    return sum;
}
