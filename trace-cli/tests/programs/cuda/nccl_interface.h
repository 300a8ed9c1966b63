/* As much of NCCL's profiler interface as the stand-in uses. No package has NCCL's own headers for it. With
 * REAL_NCCL_HEADERS, the stand-in includes those instead. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ncclProfileGroup = 0x1,
    ncclProfileColl = 0x2,
    ncclProfileGroupApi = 0x100,
    ncclProfileCollApi = 0x200,
    ncclProfileKernelLaunch = 0x800,
};

struct collective_in_plan {
    uint64_t seqNumber;
    const char *func;
    const void *buffers[2];
    size_t count;
    int root;
    const char *datatype;
    const void *unused[4];
};

struct collective_call {
    const char *func;
    size_t count;
    const char *datatype;
    int root;
    void *stream;
    bool graphCaptured;
};

#define DECLARE_VERSION(version, type_of_type, ...) \
    typedef struct { \
        type_of_type type; \
        void *parentObj; \
        int rank; \
        union { \
            struct collective_in_plan coll; \
            struct collective_call collApi; \
        }; \
    } ncclProfilerEventDescr_##version##_t; \
    typedef struct { \
        const char *name; \
        int (*init)(void **context, __VA_ARGS__, int hosts, int size, int rank, void *log); \
        int (*startEvent)(void *context, void **handle, ncclProfilerEventDescr_##version##_t *event); \
        int (*stopEvent)(void *handle); \
        int (*recordEventState)(void *handle, int state, void *arguments); \
        int (*finalize)(void *context); \
    } ncclProfiler_##version##_t;

DECLARE_VERSION(v4, uint8_t, int *mask, const char *name, uint64_t id)
DECLARE_VERSION(v5, uint64_t, uint64_t id, int *mask, const char *name)
DECLARE_VERSION(v6, uint64_t, uint64_t id, int *mask, const char *name)
