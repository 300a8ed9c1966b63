/* plugin_host FIRST SECOND: calls a linked object, then loads and unloads the two in turn, ten times.
 * Prints how often one took the address that the other had just had. */
#include <dlfcn.h>
#include <stdio.h>

int linked_entry(int calls);

int main(int argc, char **argv) {
    if (argc != 3 || linked_entry(5) != 5) return 1;
    void *previous = NULL;
    int reused = 0;
    for (int i = 0; i < 20; i++) {
        void *object = dlopen(argv[1 + i % 2], RTLD_NOW);
        if (!object) return 2;
        void *entry = dlsym(object, i % 2 ? "right_entry" : "left__entry");
        if (!entry) return 3;
        ((int (*)(int))entry)(i % 2 ? 7 : 3);
        reused += entry == previous;
        previous = entry;
        dlclose(object);
    }
    printf("%d\n", reused);
    return 0;
}
