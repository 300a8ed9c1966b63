/* What rtrace.h means under RTRACE_DISABLE. The macros' arguments are checked and not evaluated. */
#ifndef RTRACE_H
#error "include <rtrace.h>, and define RTRACE_DISABLE"
#endif

#include <sys/time.h>
#include <time.h>

#define RTRACE_UNUSED_(value) (0 ? (void)(value) : (void)0)
#define RTRACE_BOTH_UNUSED_(one, other) (0 ? ((void)(one), (void)(other)) : (void)0)

/* In C a scope stays a declaration, which some styles keep apart from statements. */
#ifdef __cplusplus
#define RTRACE_NO_SCOPE_(one, other) RTRACE_BOTH_UNUSED_(one, other)
#else
#define RTRACE_NO_SCOPE_(one, other) enum { RTRACE_UNIQUE_(__COUNTER__) = sizeof((void)(one), (void)(other), 0) }
#endif

#define RTRACE_REGION(name) RTRACE_NO_SCOPE_(name, 0)
#define RTRACE_REGION_N(name, n) RTRACE_NO_SCOPE_(name, n)
#define RTRACE_FUNCTION() RTRACE_NO_SCOPE_(0, 0)
#define RTRACE_SECTION(name, ...) __extension__({ RTRACE_REGION(name); __VA_ARGS__; (void)0; })
#define RTRACE_REGION_START(name) RTRACE_UNUSED_(name)
#define RTRACE_REGION_END(name) RTRACE_UNUSED_(name)
#define RTRACE_MARK(name) RTRACE_UNUSED_(name)
#define RTRACE_COUNTER(name, value) RTRACE_BOTH_UNUSED_(name, value)
#define RTRACE_CUDA_REGION(name, stream) RTRACE_NO_SCOPE_(name, stream)
#define RTRACE_OPENCL_REGION(name, queue) RTRACE_NO_SCOPE_(name, queue)
#define RTRACE_LAST_TIME(name) (0 ? ((void)(name), 0.0) : rtrace_last_time(""))

/* Always inlined, these leave no symbol. */
RTRACE_INLINE_ void rtrace_enter(const char *name) { (void)name; }
RTRACE_INLINE_ void rtrace_leave(const char *name) { (void)name; }
RTRACE_INLINE_ void rtrace_mark(const char *name) { (void)name; }
RTRACE_INLINE_ void rtrace_counter(const char *name, double value) { (void)name, (void)value; }
RTRACE_INLINE_ double rtrace_last_time(const char *name) { return (void)name, 0.0; }
RTRACE_INLINE_ void rtrace_attribute_int(const char *key, long long value) { (void)key, (void)value; }
RTRACE_INLINE_ void rtrace_attribute_double(const char *key, double value) { (void)key, (void)value; }
RTRACE_INLINE_ void rtrace_attribute_text(const char *key, const char *value) { (void)key, (void)value; }
RTRACE_INLINE_ unsigned long long rtrace_async_begin(const char *name) { return (void)name, 0; }
RTRACE_INLINE_ void rtrace_async_end(unsigned long long handle) { (void)handle; }
RTRACE_INLINE_ rtrace_device_region *rtrace_cuda_begin(const char *name, void *stream) {
    (void)name, (void)stream;
    return NULL;
}
RTRACE_INLINE_ rtrace_device_region *rtrace_opencl_begin(const char *name, void *queue) {
    return rtrace_cuda_begin(name, queue);
}
RTRACE_INLINE_ void rtrace_device_end(rtrace_device_region *region) { (void)region; }
RTRACE_INLINE_ void rtrace_opencl_event(const char *name, void *event) { (void)name, (void)event; }
RTRACE_INLINE_ void rtrace_thread_name(const char *name) { (void)name; }
RTRACE_INLINE_ void rtrace_flush(void) {}
RTRACE_INLINE_ int rtrace_pause(void) { return 0; }
RTRACE_INLINE_ int rtrace_resume(void) { return 0; }
RTRACE_INLINE_ int rtrace_is_recording(void) { return 0; }
RTRACE_INLINE_ int rtrace_mode(void) { return RTRACE_MODE_OFF; }
RTRACE_INLINE_ const char *rtrace_prefix(void) { return ""; }

RTRACE_INLINE_ int rtrace_timer_clear(int which, int number) {
    return (which == RTRACE_WALL || which == RTRACE_CPU) && number >= 0 && number < RTRACE_TIMERS ? 0 : -1;
}
RTRACE_INLINE_ int rtrace_timer_start(int which, int number) { return rtrace_timer_clear(which, number); }
RTRACE_INLINE_ int rtrace_timer_stop(int which, int number) { return rtrace_timer_clear(which, number); }
RTRACE_INLINE_ double rtrace_timer_elapsed(int which, int number) { return rtrace_timer_clear(which, number); }

/* The clocks still run, since a program may wait on them. The wall clock counts from 1970. */
RTRACE_INLINE_ double rtrace_wall_time(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return RTRACE_CAST_(double, now.tv_sec) + RTRACE_CAST_(double, now.tv_usec) / 1e6;
}
RTRACE_INLINE_ double rtrace_cpu_time(void) { return RTRACE_CAST_(double, clock()) / CLOCKS_PER_SEC; }
