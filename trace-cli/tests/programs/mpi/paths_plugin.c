/* A library for paths.c. Two builds with different values of INNER have the same code at the same addresses. */
#include <mpi.h>

void INNER(void (*call_back)(void)) {
    call_back();
    MPI_Barrier(MPI_COMM_SELF);
}

void run(void (*call_back)(void)) { INNER(call_back); }
