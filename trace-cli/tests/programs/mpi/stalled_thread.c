/* One thread stalls in rtrace, because the disk takes no writes. Another makes MPI calls meanwhile.
 *
 * The argument says where the first stalls. The disk comes back once the second is through, or else
 * after PATIENCE. The program prints whether the first was stalled, and whether the second got through. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SELF MPI_COMM_SELF
#define PATIENCE_MS 20000
/* The events of so many requests overflow a ring of 64K. */
#define MANY 5000
/* So do the counts of so many tags, and what is left of them fits in another. */
#define TAGS 1200

__attribute__((weak)) int rtrace_pause(void), rtrace_resume(void);

static const char *scene;
static MPI_Request requests[2 * MANY];
static atomic_int disk_is_stuck, is_prepared, may_go, is_done;

ssize_t pwrite64(int file, const void *bytes, size_t len, off64_t at) {
    for (int waited_ms = 0; disk_is_stuck; waited_ms += 10) {
        if (waited_ms > PATIENCE_MS) disk_is_stuck = 0;
        usleep(10000);
    }
    return syscall(SYS_pwrite64, file, bytes, len, at);
}

static int is(const char *name) { return !strcmp(scene, name); }

static void exchange(MPI_Comm on, int tag) {
    MPI_Request pair[2];
    MPI_Irecv(NULL, 0, MPI_INT, 0, tag, on, &pair[0]);
    MPI_Isend(NULL, 0, MPI_INT, 0, tag, on, &pair[1]);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
}

/* Round 0 has rtrace meet each call site, which takes writes. The disk is stuck in round 1. */
static void stall_in(const char *place, int round) {
    if (round == 0 || !is(place)) return;
    is_prepared = 1;
    while (!may_go) usleep(1000);
}

static void *be_stalled(void *unused) {
    for (int i = 0; i < MANY; i++) {
        MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, SELF, &requests[2 * i]);
        MPI_Send_init(NULL, 0, MPI_INT, 0, 0, SELF, &requests[2 * i + 1]);
    }
    for (int round = 0; round < 2; round++) {
        stall_in("start", round);
        MPI_Startall(2 * MANY, requests);
        stall_in("wait", round);
        MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
        rtrace_pause();
        for (int tag = 1; tag <= TAGS; tag++) exchange(SELF, tag);
        rtrace_resume();
        stall_in("counts", round);
        exchange(SELF, 1);
        stall_in("communicator", round);
        MPI_Comm copy;
        MPI_Comm_dup(SELF, &copy);
    }
    is_done = 1;
    return unused;
}

int main(int argc, char **argv) {
    int level;
    pthread_t other;
    MPI_Comm own[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    scene = argv[1];
    for (int round = 0; round < 2; round++) MPI_Comm_dup(MPI_COMM_WORLD, &own[round]);
    for (int round = 0; round < 2; round++) {
        if (round == 1) {
            pthread_create(&other, NULL, be_stalled, NULL);
            while (!is_prepared) usleep(1000);
            usleep(300000);
            disk_is_stuck = 1;
            may_go = 1;
            usleep(700000);
        }
        exchange(own[round], 0);
        MPI_Comm_free(&own[round]);
    }
    printf("stalled %d, got through %d\n", !is_done, disk_is_stuck);
    disk_is_stuck = 0;
    pthread_join(other, NULL);
    return MPI_Finalize();
}
