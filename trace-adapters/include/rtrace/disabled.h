/* What rtrace.h means under RTRACE_DISABLE. Arguments are checked by the compiler and not evaluated. */
#ifndef RTRACE_H
#error "include <rtrace.h>, and define RTRACE_DISABLE"
#endif

#include <sys/time.h>
#include <time.h>

#define RTRACE_UNUSED_(value) (0 ? (void)(value) : (void)0)
#define RTRACE_BOTH_UNUSED_(one, other) (0 ? ((void)(one), (void)(other)) : (void)0)

#define RTRACE_REGION(name) RTRACE_UNUSED_(name)
#define RTRACE_REGION_N(name, n) RTRACE_BOTH_UNUSED_(name, n)
#define RTRACE_FUNCTION() ((void)0)
#define RTRACE_SECTION(name, ...) __extension__({ RTRACE_UNUSED_(name); __VA_ARGS__; (void)0; })
#define RTRACE_REGION_START(name) RTRACE_UNUSED_(name)
#define RTRACE_REGION_END(name) RTRACE_UNUSED_(name)
#define RTRACE_MARK(name) RTRACE_UNUSED_(name)
#define RTRACE_COUNTER(name, value) RTRACE_BOTH_UNUSED_(name, value)
#define RTRACE_LAST_TIME(name) (0 ? ((void)(name), 0.0) : rtrace_no_time_())

#define rtrace_enter(name) RTRACE_UNUSED_(name)
#define rtrace_leave(name) RTRACE_UNUSED_(name)
#define rtrace_mark(name) RTRACE_UNUSED_(name)
#define rtrace_counter(name, value) RTRACE_COUNTER(name, value)
#define rtrace_last_time(name) RTRACE_LAST_TIME(name)
#define rtrace_attribute_int(key, value) RTRACE_BOTH_UNUSED_(key, value)
#define rtrace_attribute_double(key, value) RTRACE_BOTH_UNUSED_(key, value)
#define rtrace_attribute_text(key, value) RTRACE_BOTH_UNUSED_(key, value)
#define rtrace_thread_name(name) RTRACE_UNUSED_(name)
#define rtrace_flush() ((void)0)

/* These have results, which a statement may ignore. Always inlined, they leave no symbol. */
RTRACE_INLINE_ double rtrace_no_time_(void) { return 0.0; }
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
