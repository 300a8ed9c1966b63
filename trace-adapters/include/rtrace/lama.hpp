// LAMA's tracing macros, recorded by rtrace. Include this in place of <lama/tracing.hpp>.
#ifndef RTRACE_LAMA_HPP
#define RTRACE_LAMA_HPP

#if (defined(LAMA_TRACE_OFF) || defined(LAMA_TRACE_LEVEL_OFF)) && !defined(RTRACE_DISABLE)
#define RTRACE_DISABLE
#endif

#include "../rtrace.h"

// From LAMA 1.0 on, a build defines one of these two, and the macros bring their own semicolon.
#if defined(LAMA_TRACE_ON) || defined(LAMA_TRACE_OFF)
#define LAMA_REGION_START(name) RTRACE_REGION_START(name);
#define LAMA_REGION_END(name) RTRACE_REGION_END(name);
#else
#define LAMA_REGION_START(name) RTRACE_REGION_START(name)
#define LAMA_REGION_END(name) RTRACE_REGION_END(name)
#endif

#define LAMA_REGION(name) RTRACE_REGION(name);
#define LAMA_REGION_N(name, n) RTRACE_REGION_N(name, n);
#define LAMA_TIMETRACER(name) RTRACE_LAST_TIME(name)

// These last until the device has done the work. They take a stream or a queue, or LAMA's token.
#define LAMA_CUDAREGION(name, token) RTRACE_CUDA_REGION(name, rtrace_stream_of_(token));
#define LAMA_OPENCLREGION(name, token) RTRACE_OPENCL_REGION(name, rtrace_queue_of_(token));

struct CUstream_st;
struct _cl_command_queue;

RTRACE_INLINE_ void *rtrace_stream_of_(CUstream_st *stream) { return stream; }

template <typename Token> RTRACE_INLINE_ auto rtrace_stream_of_(Token &token) -> decltype(token.getCUDAStream()) {
    return token.getCUDAStream();
}

RTRACE_INLINE_ void *rtrace_queue_of_(_cl_command_queue *queue) { return queue; }

// LAMA's own macro was empty, so its tokens have no queue to give.
template <typename Token> RTRACE_INLINE_ void *rtrace_queue_of_(const Token &) { return nullptr; }

// Switches recording on or off, for the whole process, until the end of the enclosing block.
#ifdef RTRACE_DISABLE
#define LAMA_TRACE_SCOPE(on) RTRACE_UNUSED_(on);
#else
#define LAMA_TRACE_SCOPE(on) const rtrace_switch_ RTRACE_UNIQUE_(__COUNTER__){static_cast<bool>(on)};

struct rtrace_switch_ {
    __attribute__((no_instrument_function)) explicit rtrace_switch_(bool on)
        : was_paused(on ? rtrace_resume() : rtrace_pause()) {}
    __attribute__((no_instrument_function)) ~rtrace_switch_() { was_paused ? rtrace_pause() : rtrace_resume(); }
    rtrace_switch_(const rtrace_switch_ &) = delete;
    rtrace_switch_ &operator=(const rtrace_switch_ &) = delete;
    int was_paused;
};
#endif

#endif
