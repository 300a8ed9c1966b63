/* What the stand-in for CUDA offers the programs beside it, in place of a runtime and a GPU. */
#pragma once
#include <stdint.h>

/* Starts the tool that CUDA_INJECTION64_PATH names, as the driver does in a program's first call. */
void start_cuda(void);

/* Makes one call of each kind, and has the device do work of each kind. With `lose`, some records are bad or lost. */
void act_out(int lose);

enum fate {
    FINISHES, /* The kernel takes 5 us. */
    HANGS,    /* It finishes only at finish_hung_kernels. */
    FAILS,    /* The launch gives an error. */
    CAPTURED, /* The stream is being captured. */
    BLOCKS    /* It hangs, and its launch never returns. */
};

/* How many functions launch a kernel. Stream n has the handle 0x1000 + n, and is launched on by each function in turn. */
#define LAUNCHERS 6
void launch(const char *symbol, int stream, enum fate fate);
/* Launches a graph of one kernel, "node". */
void launch_graph(int stream, enum fate fate);
/* Ends the kernels that hang, each 3 ms after its launch. */
void finish_hung_kernels(void);

/* Makes calls that only ask, and returns how many callbacks they have cost. */
int poll_and_get(void);
/* Returns once CUPTI has been asked for so many more flushes. */
void await_flushes(int count);
/* Makes every later flush hang, as if the calling thread had been interrupted inside CUDA. */
void jam_cupti(void);
