/* One rank of a job on a stand-in for NCCL, which drives the profiler plugin of interface VERSION in the order in which
 * NCCL does. Its argument says what the job does. */
#include "../common.h"

#include <dlfcn.h>
#include <stdbool.h>

#ifdef REAL_NCCL_HEADERS
#include <err.h>
#include <profiler.h>
#else
#include "nccl_interface.h"
#endif
#include "stand_in.h"

#define JOIN(start, version, end) start##version##end
#define VERSIONED(start, version, end) JOIN(start, version, end)
#define TEXT(number) #number
#define SYMBOL(version) "ncclProfiler_v" TEXT(version)
typedef VERSIONED(ncclProfiler_v, VERSION, _t) Plugin;
typedef VERSIONED(ncclProfilerEventDescr_v, VERSION, _t) Event;

#define KERNEL "_Z23ncclDevKernel_Generic_4Pv"
#define LEN(array) (int)(sizeof(array) / sizeof *(array))

enum function { ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, REDUCE, FUNCTIONS };
static const char *const FUNCTION_NAMES[] = {"AllReduce", "AllGather", "ReduceScatter", "Broadcast", "Reduce"};

struct communicator {
    void *context;
    int stream;
    uint64_t counts[FUNCTIONS];
};

struct call {
    struct communicator *on;
    enum function function;
    size_t count;
    const char *datatype;
    int root;
    void *handle;
};

static Plugin *plugin;
static int mask;

static struct communicator init(uint64_t id, const char *name, int size, int rank, int stream) {
    struct communicator made = {.stream = stream};
#if VERSION == 4
    CHECK(plugin->init(&made.context, &mask, name, id, 1, size, rank, NULL) == 0);
#else
    CHECK(plugin->init(&made.context, id, &mask, name, 1, size, rank, NULL) == 0);
#endif
    return made;
}

static void *report(struct communicator *on, Event event) {
    void *handle = NULL;
    if (!(mask & event.type)) return NULL;
    CHECK(plugin->startEvent(on->context, &handle, &event) == 0);
    if (handle) CHECK(plugin->stopEvent(handle) == 0);
    return handle;
}

/* The program makes a group of calls. */
static void enqueue(struct call *calls, int count, bool is_captured) {
#if VERSION == 4
    (void)calls, (void)count, (void)is_captured;
#else
    report(calls->on, (Event){.type = ncclProfileGroupApi});
    for (struct call *call = calls; call < calls + count; call++) {
        Event event = {.type = ncclProfileCollApi};
        event.collApi.func = FUNCTION_NAMES[call->function];
        event.collApi.count = call->count;
        event.collApi.datatype = call->datatype;
        event.collApi.root = call->root;
        event.collApi.stream = (void *)(uintptr_t)(0x1000 + call->on->stream);
        event.collApi.graphCaptured = is_captured;
        call->handle = report(call->on, event);
    }
#endif
}

/* NCCL launches one kernel for some calls on one communicator. */
static void run_plan(struct call *calls, int count, enum fate fate) {
    /* From 2.29 on, the plugin hears nothing of a broadcast's plan. */
    bool is_silent = VERSION >= 6 && calls->function == BROADCAST;
#if VERSION > 4
    if (!is_silent) report(calls->on, (Event){.type = ncclProfileKernelLaunch});
#endif
    launch(KERNEL, calls->on->stream, fate);
    if (is_silent) return;
    report(calls->on, (Event){.type = ncclProfileGroup});
    for (struct call *call = calls; call < calls + count; call++) {
        Event event = {.type = ncclProfileColl, .parentObj = call->handle};
        event.coll.seqNumber = call->on->counts[call->function];
        event.coll.func = FUNCTION_NAMES[call->function];
        event.coll.count = call->count;
        event.coll.datatype = call->datatype;
        event.coll.root = call->root;
        report(call->on, event);
        if (fate != CAPTURED) call->on->counts[call->function]++;
    }
}

static void collective(struct communicator *on, enum function function, size_t count, const char *datatype, int root, enum fate fate) {
    struct call call = {on, function, count, datatype, root, NULL};
    enqueue(&call, 1, fate == CAPTURED);
    run_plan(&call, 1, fate);
}

static void small(struct communicator *on, enum function function, enum fate fate) {
    collective(on, function, 1, "ncclInt32", 0, fate);
}

static void train(struct communicator *world) {
    collective(world, ALL_REDUCE, 100, "ncclFloat32", 0, FINISHES);
    launch("compute", world->stream, FINISHES);
    collective(world, ALL_GATHER, 10, "Unknown", 0, FINISHES);
    collective(world, ALL_REDUCE, 999, "ncclFloat32", 0, CAPTURED);
    collective(world, REDUCE_SCATTER, 10, "ncclBfloat16", 0, FINISHES);
    collective(world, BROADCAST, 7, "ncclInt8", 1, FINISHES);
    collective(world, REDUCE, 5, "ncclFloat64", 2, FINISHES);
    /* One group that needs two kernels. */
    struct call group[] = {{world, ALL_REDUCE, 1, "ncclInt8", 0, NULL}, {world, ALL_REDUCE, 2, "ncclInt8", 0, NULL},
                           {world, ALL_REDUCE, 3, "ncclInt8", 0, NULL}};
    enqueue(group, LEN(group), false);
    run_plan(group, 2, FINISHES);
    run_plan(group + 2, 1, FINISHES);
}

/* One thread drives two devices of a communicator, and NCCL launches their kernels in the other order. */
static void drive_two_devices(int rank) {
    struct communicator first = init(0xf00d, "both", 4, 2 * rank, 1), second = init(0xf00d, "both", 4, 2 * rank + 1, 2);
    struct call group[] = {{&first, REDUCE, 8, "ncclInt8", 1, NULL}, {&second, REDUCE, 8, "ncclInt8", 1, NULL}};
    enqueue(group, LEN(group), false);
    run_plan(group + 1, 1, FINISHES);
    run_plan(group, 1, FINISHES);
    small(&first, ALL_REDUCE, HANGS);
    if (rank == 0) small(&second, ALL_REDUCE, HANGS);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
#define IS(scene) (!strcmp(argv[1], scene))
    int rank = atoi(getenv("RANK"));
    RTRACE_REGION("main");
    start_cuda();
    plugin = dlsym(dlopen(getenv("NCCL_PROFILER_PLUGIN"), RTLD_NOW), SYMBOL(VERSION));
    CHECK(plugin && !strcmp(plugin->name, "rtrace"));
    if (IS("devices")) {
        drive_two_devices(rank);
    } else {
        /* The ranks are in the communicator in another order than in the job. */
        struct communicator world = init(0xabc, NULL, 3, (rank + 1) % 3, 1);
        if (IS("train")) {
            train(&world);
            return plugin->finalize(world.context);
        }
        small(&world, ALL_REDUCE, FINISHES);
        small(&world, BROADCAST, FINISHES);
        if (IS("crossed")) {
            struct communicator other = init(0xdef, "pipeline", 3, rank, 2);
            small(rank == 1 ? &other : &world, ALL_REDUCE, HANGS);
        } else if (rank == 1 && IS("late")) {
            rtrace_enter("load_batch");
        } else {
            small(&world, rank == 1 && IS("other") ? ALL_GATHER : ALL_REDUCE, HANGS);
        }
    }
    if (!getenv("TAKEN")) await_flushes(3);
    raise(SIGKILL);
}
