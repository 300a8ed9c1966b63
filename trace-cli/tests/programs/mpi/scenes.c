/* Small MPI programs, of which the first argument names one. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

/* Only the scene that pauses needs librtrace, which is preloaded. */
__attribute__((weak)) int rtrace_pause(void), rtrace_resume(void);

static int rank, size, data[1024];

/* Tells the test that this rank is about to hang. */
static void say_ready(void) {
    char path[32];
    snprintf(path, sizeof path, "../ready.%d", rank);
    fclose(fopen(path, "w"));
}

static void pass_round(int count, int step) {
    int to = (rank + size + step) % size, from = (rank + size - step) % size;
    MPI_Sendrecv(data, count, MPI_INT, to, 0, data + 512, 512, MPI_INT, from, 0, WORLD, IGNORE);
}

/* For about a second. */
static void chatter(void) {
    for (int round = 0; round < 200; round++) {
        for (int turn = 0; turn < 5; turn++) pass_round(1, (round + turn) % 2 ? 1 : -1);
        if (round % 20 == 0) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_MAX, WORLD);
        usleep(5000);
    }
}

/* Each rank waits in another way for what never comes. With `aborts`, rank 0 ends that. */
static void deadlock(int aborts) {
    MPI_Request request;
    char path[32];
    if (!aborts) chatter();
    say_ready();
    for (int other = 1; aborts && rank == 0 && other < size; other++) {
        snprintf(path, sizeof path, "../ready.%d", other);
        do usleep(200000); while (access(path, F_OK));
    }
    if (rank == 0 && aborts) MPI_Abort(WORLD, 7);
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 5, WORLD, IGNORE);
    if (rank == 1) MPI_Ssend(data, 1, MPI_INT, 2, 6, WORLD);
    if (rank == 2) MPI_Barrier(WORLD);
    MPI_Irecv(data, 1, MPI_INT, 0, 7, WORLD, &request);
    MPI_Wait(&request, IGNORE);
}

static void spin(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

/* Prints how often it calls MPI_Test, MPI_Iprobe and MPI_Testany. It works between the last. */
static void poll_for_one(int dies) {
    MPI_Request request;
    int flag = 0, other, index;
    long tests = 0, probes = 0;
    MPI_Irecv(data, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    for (; tests < 100000; tests++) MPI_Test(&request, &flag, IGNORE);
    if (dies) _exit(0);
    spin(0.05);
    for (int turn = 0; turn < 20; turn++) {
        MPI_Testany(1, &request, &index, &flag, IGNORE);
        spin(0.001);
    }
    for (; !flag; tests++, probes++) {
        if (probes == 50000) MPI_Send(data + 1, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Iprobe(0, 1, MPI_COMM_SELF, &other, IGNORE);
        MPI_Test(&request, &flag, IGNORE);
    }
    printf("%ld %ld 20\n", tests, probes);
}

/* Rank 0 sends ten messages of rising size. Its pause hides the first three, and rank 1's the first five. */
static void pause_unevenly(void) {
    MPI_Request request;
    for (int count = 1; count <= 10; count++) {
        if (count == 1) rtrace_pause();
        if (count == (rank ? 6 : 4)) rtrace_resume();
        if (rank == 0) MPI_Send(data, count, MPI_INT, 1, 0, WORLD);
        else if (count % 2) MPI_Recv(data, 10, MPI_INT, 0, 0, WORLD, IGNORE);
        else MPI_Irecv(data, 10, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request), MPI_Wait(&request, IGNORE);
    }
}

static void *exchange(void *tag) {
    int out[64] = {0}, in[64];
    for (int turn = 0; turn < 300; turn++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, 64, MPI_INT, 1 - rank, (int)(long)tag, WORLD, &requests[0]);
        MPI_Isend(out, turn % 64, MPI_INT, 1 - rank, (int)(long)tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    const char *scene = argv[1];
    MPI_Init_thread(&argc, &argv, strcmp(scene, "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (!strcmp(scene, "ring")) for (int count = 1; count <= 10; count++) pass_round(count, 1);
    if (!strcmp(scene, "chatter")) chatter();
    if (!strcmp(scene, "deadlock") || !strcmp(scene, "abort")) deadlock(!strcmp(scene, "abort"));
    if (!strcmp(scene, "poll") || !strcmp(scene, "poll-and-die")) poll_for_one(strcmp(scene, "poll"));
    if (!strcmp(scene, "pause")) pause_unevenly();
    if (!strcmp(scene, "threads")) {
        pthread_t threads[3];
        for (long tag = 0; tag < 3; tag++) pthread_create(&threads[tag], NULL, exchange, (void *)tag);
        for (int tag = 0; tag < 3; tag++) pthread_join(threads[tag], NULL);
    }
    MPI_Finalize();
    return argc > 2 && rank == 0 ? atoi(argv[2]) : 0;
}
