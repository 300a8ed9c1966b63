/* grown_mpi DIMENSION SIZE: one rank that is large in one way, and small in all others. Its messages go to itself.
 * The dimension "ring" is for several ranks. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static void exchange(MPI_Comm communicator) {
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, NULL, 0, MPI_BYTE, 0, 0, communicator, MPI_STATUS_IGNORE);
}

static void grow_messages(int size) {
    for (int number = 0; number < size; number++) exchange(MPI_COMM_WORLD);
}

/* Each rank passes a message on to the next, and all reduce after every tenth. */
static void pass_round(int size) {
    int rank, ranks, received, sum;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int number = 0; number < size; number++) {
        MPI_Sendrecv(&number, 1, MPI_INT, (rank + 1) % ranks, 0, &received, 1, MPI_INT, (rank + ranks - 1) % ranks, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (number % 10 == 0) MPI_Allreduce(&received, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
}

static void grow_communicators(int size) {
    for (int number = 0; number < size; number++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        exchange(copy);
        MPI_Comm_free(&copy);
    }
}

/* Each receive has a tag of its own. If `completes` is 0, the rank exits with all of them open, as one that hangs would. */
static void grow_requests(int size, int completes) {
    MPI_Request *requests = calloc((size_t)size, sizeof *requests);
    if (!requests) abort();
    for (int tag = 0; tag < size; tag++) MPI_Irecv(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD, &requests[tag]);
    if (!completes) exit(0);
    for (int tag = 0; tag < size; tag++) MPI_Send(NULL, 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD);
    for (int tag = 0; tag < size; tag++) MPI_Wait(&requests[tag], MPI_STATUS_IGNORE);
    free(requests);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    MPI_Init(&argc, &argv);
    int size = atoi(argv[2]);
    if (strcmp(argv[1], "messages") == 0) grow_messages(size);
    if (strcmp(argv[1], "ring") == 0) pass_round(size);
    if (strcmp(argv[1], "communicators") == 0) grow_communicators(size);
    if (strcmp(argv[1], "open requests") == 0) grow_requests(size, 1);
    if (strcmp(argv[1], "requests that hang") == 0) grow_requests(size, 0);
    MPI_Finalize();
    return 0;
}
