/* Another MPI tool. It reaches MPI through the profiling interface, and through the next definition. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int PMPI_Init(int *argc, char ***argv);

int MPI_Init(int *argc, char ***argv) {
    puts("the tool starts");
    return PMPI_Init(argc, argv);
}

int MPI_Finalize(void) {
    puts("the tool stops");
    return ((int (*)(void))dlsym(RTLD_NEXT, "MPI_Finalize"))();
}
