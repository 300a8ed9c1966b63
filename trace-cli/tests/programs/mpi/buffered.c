/* Rank 0 starts persistent buffered sends again and again before rank 1 receives any: one alone, and
 * twelve together. It prints how often MPI gave a request a new handle. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define BYTES 200000
#define ROUNDS 4
#define TOGETHER 12

static char data[BYTES], buffer[ROUNDS * (1 + TOGETHER) * (BYTES + MPI_BSEND_OVERHEAD) * 2];

static int send_rounds(int count) {
    MPI_Request requests[TOGETHER], before[TOGETHER];
    int replaced = 0;
    for (int i = 0; i < count; i++) MPI_Bsend_init(data, BYTES, MPI_CHAR, 1, i, WORLD, &requests[i]);
    for (int round = 0; round < ROUNDS; round++) {
        memcpy(before, requests, sizeof before);
        if (count == 1) MPI_Start(requests);
        else MPI_Startall(count, requests);
        for (int i = 0; i < count; i++) replaced += before[i] != requests[i];
        for (int i = 0; i < count; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < count; i++) MPI_Request_free(&requests[i]);
    return replaced;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (rank == 0) {
        MPI_Buffer_attach(buffer, sizeof buffer);
        printf("%d\n", send_rounds(1));
        printf("%d\n", send_rounds(TOGETHER));
    }
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 1 && i < ROUNDS * (1 + TOGETHER); i++)
        MPI_Recv(data, BYTES, MPI_CHAR, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
