/* An MPI of no known family, with handles of its own; with USER, a program that checks what reaches it. */
#include <stdio.h>
#include <string.h>

typedef struct { short world, place; } Communicator;

int MPI_Init(int *argc, char ***argv);
int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, Communicator on, long *sum);

#ifdef USER
int main(int argc, char **argv) {
    long sum = 0;
    printf("%d\n", MPI_Init(&argc, &argv));
    for (int turn = 0; turn < 3; turn++) MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, (Communicator){20, 25}, &sum);
    printf("%ld\n", sum);
    return 3;
}
#else
int PMPI_Init(int *argc, char ***argv) { return argc && argv ? 42 : 0; }
int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }

int MPI_Get_library_version(char *text, int *length) {
    *length = (int)strlen(strcpy(text, "Homely MPI 0.1"));
    return 0;
}

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, Communicator on, long *sum) {
    *sum += a + b + c + d + e + f + g + h + i + j + on.world + on.place;
    return 0;
}
#endif
