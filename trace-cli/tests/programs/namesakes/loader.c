/* Loads, calls and unloads each shared object in turn, twice. The nth is asked for n calls. */
#include <dlfcn.h>

int main(int argc, char **argv) {
    for (int round = 0; round < 2; round++) {
        for (int i = 1; i < argc; i++) {
            void *object = dlopen(argv[i], RTLD_NOW);
            if (!object) return 1;
            ((int (*)(int))dlsym(object, "entry"))(i);
            dlclose(object);
        }
    }
    return 0;
}
