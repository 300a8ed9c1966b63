/* A program makes an MPI call from a new place while another of its threads is in dlopen.
 *
 * With PLUGIN, it is the library that is loaded. The loader calls its IFUNC resolver halfway through
 * relocating it, and that takes a while. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#ifdef PLUGIN
static int answer(void) { return 42; }

static int (*resolve(void))(void) {
    /* A resolver may call no other library, so it spins. */
    for (volatile long turn = 0; turn < 400000000; turn++) {}
    return answer;
}

static int slowly_bound(void) __attribute__((ifunc("resolve")));

int plugin_answer(void) { return slowly_bound(); }

/* This puts an MPI function in the page that the resolver's result is yet to be written to. */
int plugin_exchange(void) {
    MPI_Request request;
    return MPI_Isendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
}
#else
typedef int Visit(struct dl_phdr_info *, size_t, void *);

static int (*real_iterate)(Visit *, void *);
static _Thread_local int is_armed;
static atomic_int may_load;

/* The first walk over the loaded objects after arming lets the other thread get into its dlopen. */
int dl_iterate_phdr(Visit *visit, void *data) {
    if (!real_iterate) *(void **)&real_iterate = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (is_armed) {
        is_armed = 0;
        may_load = 1;
        usleep(100000);
    }
    return real_iterate(visit, data);
}

static void *load(void *path) {
    while (!may_load) usleep(100);
    return dlopen(path, RTLD_NOW);
}

int main(int argc, char **argv) {
    int level;
    pthread_t loader;
    void *plugin;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    pthread_create(&loader, NULL, load, argv[1]);
    is_armed = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    may_load = 1;
    pthread_join(loader, &plugin);
    printf("%d\n", ((int (*)(void))dlsym(plugin, "plugin_answer"))());
    return MPI_Finalize();
}
#endif
