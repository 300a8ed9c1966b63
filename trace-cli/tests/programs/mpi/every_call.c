/* Makes every kind of MPI call on four ranks, and writes what each did into ../ledger.RANK:
 *   call NAME                      send PEER TAG BYTES       receive PEER TAG BYTES
 *   collective NAME ROOT GIVES GETS                          transfer NAME BYTES
 * Peers are world ranks. Sizes come from arithmetic, never from MPI. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), exit(1)))
#define TRY(name, ...) (fprintf(ledger, "call MPI_" #name "\n"), MPI_##name(__VA_ARGS__))
#define DO(name, ...) CHECK(TRY(name, __VA_ARGS__) == MPI_SUCCESS)

static FILE *ledger;
static int rank, next, previous, out[4096], in[4096], flag;
static MPI_Request request, requests[40];
static MPI_Status status, statuses[40];
/* GCC takes MPICH's constant for an array of no length. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

static void sent(int peer, int tag, int bytes) { fprintf(ledger, "send %d %d %d\n", peer, tag, bytes); }
static void received(int peer, int tag, int bytes) { fprintf(ledger, "receive %d %d %d\n", peer, tag, bytes); }

/* So many ints go round the ring. */
static void passed(int tag, int count) {
    sent(next, tag, 4 * count);
    received(previous, tag, 4 * count);
}

static void barrier(void) {
    DO(Barrier, WORLD);
    fprintf(ledger, "collective MPI_Barrier -1 0 0\n");
}

static void send_modes(void) {
    static char buffer[8192];
    void *detached;
    int size;
    MPI_Buffer_attach(buffer, sizeof buffer);
    /* One envelope, and each message of another size: a wrong match shows. */
    for (int index = 0; index < 8; index++) DO(Irecv, in + 100 * index, 100, MPI_INT, previous, 1, WORLD, &requests[index]);
    barrier();
    DO(Send, out, 1, MPI_INT, next, 1, WORLD);
    DO(Bsend, out, 2, MPI_INT, next, 1, WORLD);
    DO(Ssend, out, 3, MPI_INT, next, 1, WORLD);
    DO(Rsend, out, 4, MPI_INT, next, 1, WORLD);
    DO(Isend, out, 5, MPI_INT, next, 1, WORLD, &requests[8]);
    DO(Ibsend, out, 6, MPI_INT, next, 1, WORLD, &requests[9]);
    DO(Issend, out, 7, MPI_INT, next, 1, WORLD, &requests[10]);
    DO(Irsend, out, 8, MPI_INT, next, 1, WORLD, &requests[11]);
    for (int index = 11; index >= 0; index--) DO(Wait, &requests[index], MPI_STATUS_IGNORE);
    for (int count = 1; count <= 8; count++) passed(1, count);
    DO(Buffer_detach, &detached, &size);
}

static void post(int pairs, int tag) {
    for (int index = 0; index < pairs; index++) {
        int source = index % 2 ? MPI_ANY_SOURCE : previous;
        DO(Irecv, in + 100 * index, 100, MPI_INT, source, tag, WORLD, &requests[index]);
        DO(Isend, out, index + 1, MPI_INT, next, tag, WORLD, &requests[pairs + index]);
        passed(tag, index + 1);
    }
}

static void completions(void) {
    int index, done, indices[40];
    post(20, 10);
    DO(Waitall, 40, requests, no_statuses);
    DO(Waitall, 0, requests, statuses);
    post(3, 11);
    for (int turn = 0; turn < 7; turn++) DO(Waitany, 6, requests, &index, MPI_STATUS_IGNORE);
    CHECK(index == MPI_UNDEFINED);
    post(6, 12);
    do DO(Waitsome, 12, requests, &done, indices, statuses); while (done != MPI_UNDEFINED);
    post(1, 13);
    do DO(Request_get_status, requests[0], &flag, &status); while (!flag);
    do DO(Test, &requests[0], &flag, &status); while (!flag);
    CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 13);
    DO(Request_free, &requests[1]);
    post(2, 14);
    do DO(Testall, 4, requests, &flag, no_statuses); while (!flag);
    post(2, 15);
    do DO(Testany, 4, requests, &index, &flag, &status); while (!flag || index != MPI_UNDEFINED);
    post(5, 16);
    do DO(Testsome, 10, requests, &done, indices, no_statuses); while (done != MPI_UNDEFINED);
}

static void persistent(void) {
    DO(Recv_init, in, 100, MPI_INT, MPI_ANY_SOURCE, 20, WORLD, &requests[0]);
    DO(Send_init, out, 9, MPI_INT, next, 20, WORLD, &requests[1]);
    DO(Ssend_init, out, 10, MPI_INT, next, 20, WORLD, &requests[2]);
    DO(Send_init, out, 11, MPI_INT, MPI_PROC_NULL, 20, WORLD, &requests[3]);
    for (int turn = 0; turn < 3; turn++) {
        DO(Startall, 2, requests);
        DO(Waitall, 4, requests, statuses);
        passed(20, 9);
    }
    DO(Start, &requests[0]);
    DO(Startall, 2, requests + 2);
    DO(Waitall, 4, requests, no_statuses);
    passed(20, 10);
    /* It is not active, so nothing arrives. */
    DO(Wait, &requests[0], &status);
    for (int index = 0; index < 4; index++) DO(Request_free, &requests[index]);
}

static void exchanges_and_probes(void) {
    MPI_Datatype strided;
    MPI_Message message;
    MPI_Type_vector(3, 2, 5, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    barrier();
    DO(Sendrecv, out, 2, strided, next, 30, in, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    passed(30, 12);
    barrier();
    DO(Sendrecv_replace, in, 13, MPI_INT, next, 31, previous, MPI_ANY_TAG, WORLD, &status);
    passed(31, 13);
    MPI_Type_free(&strided);

    for (int index = 0; index < 4; index++) DO(Isend, out, 14 + index, MPI_INT, next, 32, WORLD, &requests[index]);
    DO(Mprobe, MPI_ANY_SOURCE, 32, WORLD, &message, MPI_STATUS_IGNORE);
    /* This takes the second message, though it is received first. */
    DO(Probe, previous, 32, WORLD, &status);
    DO(Recv, in, 100, MPI_INT, previous, 32, WORLD, MPI_STATUS_IGNORE);
    DO(Mrecv, in, 100, MPI_INT, &message, MPI_STATUS_IGNORE);
    do DO(Improbe, previous, MPI_ANY_TAG, WORLD, &flag, &message, &status); while (!flag);
    DO(Imrecv, in, 100, MPI_INT, &message, &requests[4]);
    do DO(Iprobe, MPI_ANY_SOURCE, 32, WORLD, &flag, MPI_STATUS_IGNORE); while (!flag);
    DO(Recv, in + 100, 100, MPI_INT, MPI_ANY_SOURCE, 32, WORLD, &status);
    DO(Waitall, 5, requests, statuses);
    for (int count = 14; count < 18; count++) passed(32, count);
}

static void messages_that_are_none(void) {
    MPI_Message message;
    DO(Send, out, 1, MPI_INT, MPI_PROC_NULL, 40, WORLD);
    DO(Recv, in, 1, MPI_INT, MPI_PROC_NULL, 40, WORLD, &status);
    DO(Irecv, in, 1, MPI_INT, MPI_PROC_NULL, 40, WORLD, &requests[0]);
    DO(Isend, out, 1, MPI_INT, MPI_PROC_NULL, 40, WORLD, &requests[1]);
    DO(Waitall, 2, requests, statuses);
    DO(Mprobe, MPI_PROC_NULL, 40, WORLD, &message, &status);
    DO(Mrecv, in, 1, MPI_INT, &message, &status);

    /* A cancelled receive takes no place, so the next of its envelope gets the message. */
    DO(Irecv, in, 100, MPI_INT, previous, 41, WORLD, &request);
    DO(Cancel, &request);
    DO(Wait, &request, MPI_STATUS_IGNORE);
    barrier();
    DO(Sendrecv, out, 0, MPI_INT, next, 41, in, 100, MPI_INT, previous, 41, WORLD, &status);
    passed(41, 0);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(TRY(Send, out, 1, MPI_INT, 99, 42, WORLD) != MPI_SUCCESS);
    CHECK(TRY(Isend, out, 1, MPI_DATATYPE_NULL, next, 42, WORLD, &request) != MPI_SUCCESS);
    CHECK(TRY(Recv, in, 1, MPI_INT, 99, 42, WORLD, &status) != MPI_SUCCESS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

/* Both forms of a collective. Sizes are in ints. */
#define BOTH(name, nonblocking, root, gives, gets, ...) \
    do { \
        DO(name, __VA_ARGS__); \
        DO(nonblocking, __VA_ARGS__, &request); \
        DO(Wait, &request, &status); \
        fprintf(ledger, "collective MPI_" #name " %d %d %d\n", root, 4 * (gives), 4 * (gets)); \
        fprintf(ledger, "collective MPI_" #nonblocking " %d %d %d\n", root, 4 * (gives), 4 * (gets)); \
    } while (0)

static void collectives(void) {
    int counts[4] = {1, 2, 3, 4}, places[4] = {0, 40, 80, 120}, own[4] = {rank + 1, rank + 1, rank + 1, rank + 1};
    int root = rank == 2, mine = rank + 1;
    /* What counts only at the root is nonsense elsewhere. */
    int *at_root = root ? counts : (int *)8, *places_at_root = root ? places : NULL;
    MPI_Datatype type_at_root = root ? MPI_INT : MPI_DATATYPE_NULL, types[4] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    void *source = root ? MPI_IN_PLACE : out;
    BOTH(Barrier, Ibarrier, -1, 0, 0, WORLD);
    BOTH(Bcast, Ibcast, 2, root * 5, !root * 5, out, 5, MPI_INT, 2, WORLD);
    BOTH(Gather, Igather, 2, 3, root * 12, source, root ? 77 : 3, MPI_INT, in, 3, type_at_root, 2, WORLD);
    BOTH(Gatherv, Igatherv, 2, mine, root * 10, out, mine, MPI_INT, in, at_root, places_at_root, type_at_root, 2, WORLD);
    BOTH(Scatter, Iscatter, 2, root * 8, 2, out, 2, type_at_root, root ? MPI_IN_PLACE : in, root ? 77 : 2, MPI_INT, 2, WORLD);
    BOTH(Scatterv, Iscatterv, 2, root * 10, mine, out, at_root, places_at_root, type_at_root, in, mine, MPI_INT, 2, WORLD);
    BOTH(Allgather, Iallgather, -1, 2, 8, MPI_IN_PLACE, 77, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
    BOTH(Allgatherv, Iallgatherv, -1, mine, 10, out, mine, MPI_INT, in, counts, places, MPI_INT, WORLD);
    BOTH(Alltoall, Ialltoall, -1, 12, 12, out, 3, MPI_INT, in, 3, MPI_INT, WORLD);
    BOTH(Alltoallv, Ialltoallv, -1, 10, 4 * mine, out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD);
    BOTH(Alltoallw, Ialltoallw, -1, 10, 4 * mine, out, counts, places, types, in, own, places, types, WORLD);
    BOTH(Reduce, Ireduce, 2, 6, root * 6, out, in, 6, MPI_INT, MPI_SUM, 2, WORLD);
    BOTH(Allreduce, Iallreduce, -1, 14, 14, MPI_IN_PLACE, in, 7, MPI_LONG, MPI_MAX, WORLD);
    BOTH(Scan, Iscan, -1, 2, 2, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Exscan, Iexscan, -1, 2, rank ? 2 : 0, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter, Ireduce_scatter, -1, 10, mine, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, -1, 8, 2, out, in, 2, MPI_INT, MPI_SUM, WORLD);
}

#define MAKE(name, ...) (DO(name, __VA_ARGS__), fprintf(ledger, "collective MPI_" #name " -1 0 0\n"))

static void neighbours(void) {
    MPI_Comm line, ring;
    int size = 4, periodic = 0, near = rank == 0 || rank == 3 ? 1 : 2, counts[2] = {3, 3}, places[2] = {0, 10}, weight = 1;
    MPI_Aint offsets[1] = {0};
    MPI_Datatype types[1] = {MPI_INT};
    MAKE(Cart_create, WORLD, 1, &size, &periodic, 0, &line);
    BOTH(Neighbor_allgather, Ineighbor_allgather, -1, 2, 2 * near, out, 2, MPI_INT, in, 2, MPI_INT, line);
    BOTH(Neighbor_allgatherv, Ineighbor_allgatherv, -1, 3, 3 * near, out, 3, MPI_INT, in, counts, places, MPI_INT, line);
    BOTH(Neighbor_alltoall, Ineighbor_alltoall, -1, 5 * near, 5 * near, out, 5, MPI_INT, in, 5, MPI_INT, line);
    MAKE(Dist_graph_create_adjacent, WORLD, 1, &previous, &weight, 1, &next, &weight, MPI_INFO_NULL, 0, &ring);
    BOTH(Neighbor_alltoallv, Ineighbor_alltoallv, -1, 3, 3, out, counts, places, MPI_INT, in, counts, places, MPI_INT, ring);
    BOTH(Neighbor_alltoallw, Ineighbor_alltoallw, -1, 3, 3, out, counts, offsets, types, in, counts, offsets, types, ring);
    DO(Comm_free, &line);
    DO(Comm_free, &ring);
}

/* Swaps so many ints with a rank of a communicator, which is `other` in the world. */
static void swap(MPI_Comm comm, int peer, int other, int count) {
    DO(Sendrecv, out, count, MPI_INT, peer, 50, in, 100, MPI_INT, MPI_ANY_SOURCE, 50, comm, &status);
    sent(other, 50, 4 * count);
    received(other, 50, 4 * count);
}

static void communicators(void) {
    MPI_Comm copies[2], half, bridge, merged, some;
    MPI_Group world, pair;
    /* Two of the same members, whose messages are received in the other order. */
    MAKE(Comm_dup, WORLD, &copies[0]);
    MAKE(Comm_idup, WORLD, &copies[1], &request);
    DO(Wait, &request, &status);
    for (int index = 0; index < 2; index++) DO(Isend, out, 20 + index, MPI_INT, next, 50, copies[index], &requests[index]);
    for (int index = 1; index >= 0; index--) DO(Recv, in, 100, MPI_INT, previous, 50, copies[index], &status);
    DO(Waitall, 2, requests, statuses);
    passed(50, 20);
    passed(50, 21);
    for (int index = 0; index < 2; index++) DO(Comm_free, &copies[index]);

    /* It gets a freed handle. Its members are 2, 0 or 3, 1. */
    MAKE(Comm_split, WORLD, rank % 2, -rank, &half);
    int place = 1 - rank / 2;
    swap(half, 1 - place, rank ^ 2, 22);
    DO(Intercomm_create, half, 0, WORLD, 3 - rank % 2, 51, &bridge);
    swap(bridge, place, rank ^ 1, 23);
    int root = rank % 2 ? 0 : place == 0 ? MPI_ROOT : MPI_PROC_NULL;
    BOTH(Bcast, Ibcast, rank % 2 ? 0 : -1, rank == 2 ? 6 : 0, rank % 2 ? 6 : 0, out, 6, MPI_INT, root, bridge);
    MAKE(Intercomm_merge, bridge, rank % 2, &merged);
    swap(merged, 2 * (1 - rank % 2) + place, rank ^ 1, 24);
    swap(MPI_COMM_SELF, 0, rank, 25);

    int members[2] = {3, 0};
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, members, &pair);
    for (int turn = 0; turn < 2; turn++) {
        some = MPI_COMM_NULL;
        if (turn == 0) MAKE(Comm_create, WORLD, pair, &some);
        else if (rank % 3 == 0) DO(Comm_create_group, WORLD, pair, 52, &some);
        if (some == MPI_COMM_NULL) continue;
        swap(some, rank == 3, 3 - rank, 26 + turn);
        DO(Comm_free, &some);
    }
    DO(Comm_free, &merged);
    DO(Comm_free, &bridge);
    DO(Comm_free, &half);
}

#define MOVE(name, bytes, ...) (DO(name, __VA_ARGS__), fprintf(ledger, "transfer MPI_" #name " %d\n", bytes))

static void one_sided(void) {
    MPI_Win window;
    int *memory;
    DO(Win_allocate, 400, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    DO(Win_fence, 0, window);
    MOVE(Put, 12, out, 3, MPI_INT, next, 0, 3, MPI_INT, window);
    MOVE(Get, 16, in, 4, MPI_INT, next, 10, 4, MPI_INT, window);
    MOVE(Accumulate, 20, out, 5, MPI_INT, next, 20, 5, MPI_INT, MPI_SUM, window);
    DO(Win_fence, MPI_MODE_NOSUCCEED, window);
    DO(Win_lock, MPI_LOCK_SHARED, next, 0, window);
    MOVE(Fetch_and_op, 4, out, in, MPI_INT, next, 30, MPI_SUM, window);
    MOVE(Rget_accumulate, 8, out, 2, MPI_INT, in + 1, 2, MPI_INT, next, 40, 2, MPI_INT, MPI_SUM, window, &request);
    DO(Wait, &request, &status);
    DO(Win_flush, next, window);
    DO(Win_unlock, next, window);
    DO(Win_free, &window);
}

static void files(void) {
    MPI_File file;
    DO(File_open, WORLD, "../data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MOVE(File_write_at_all, 40, file, 40 * rank, out, 10, MPI_INT, MPI_STATUS_IGNORE);
    DO(File_sync, file);
    barrier();
    /* The file ends after six of them. */
    MOVE(File_read_at, 24, file, 136, in, 50, MPI_INT, MPI_STATUS_IGNORE);
    DO(File_seek, file, 0, MPI_SEEK_SET);
    MOVE(File_iread, 8, file, in, 2, MPI_INT, &request);
    DO(Wait, &request, &status);
    DO(File_close, &file);
}

#if MPI_VERSION >= 4
/* This comes first: after the other calls MPICH 4.0 hangs at times, recorded or not. */
static void persistent_collective(void) {
    DO(Allreduce_init, out, in, 3, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int turn = 0; turn < 2; turn++) {
        DO(Start, &request);
        DO(Wait, &request, &status);
        fprintf(ledger, "collective MPI_Allreduce_init -1 12 12\n");
    }
    DO(Request_free, &request);
}

static void newer_calls(void) {
    DO(Isendrecv, out, 28, MPI_INT, next, 60, in, 28, MPI_INT, previous, 60, WORLD, &request);
    DO(Wait, &request, &status);
    /* MPICH 4.0 does not fill this status, and nothing else tells the receiver its size. */
    MPI_Get_count(&status, MPI_BYTE, &flag);
    sent(next, 60, 112);
    received(previous, 60, flag);

    MPI_Count counts[4] = {1, 2, 3, 4};
    MPI_Aint places[4] = {0, 10, 20, 30};
    MPI_Sendrecv_c(out, 29, MPI_INT, next, 61, in, 100, MPI_INT, previous, 61, WORLD, &status);
    MPI_Allgatherv_c(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, WORLD);
    fprintf(ledger, "call MPI_Sendrecv\ncall MPI_Allgatherv\ncollective MPI_Allgatherv -1 %d 40\n", 4 * (rank + 1));
    passed(61, 29);
}
#endif

int main(int argc, char **argv) {
    char path[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % 4;
    previous = (rank + 3) % 4;
    snprintf(path, sizeof path, "../ledger.%d", rank);
    ledger = fopen(path, "w");
    fprintf(ledger, "call MPI_Init\ncollective MPI_Init -1 0 0\ncall MPI_Finalize\n");
#if MPI_VERSION >= 4
    persistent_collective();
#endif
    send_modes();
    completions();
    persistent();
    exchanges_and_probes();
    messages_that_are_none();
    collectives();
    neighbours();
    communicators();
    one_sided();
    files();
#if MPI_VERSION >= 4
    newer_calls();
#endif
    MPI_Finalize();
    return fclose(ledger);
}
