/* rtrace: record regions, marks and counters from C and C++.
 *
 * Build with:  cc app.c $(rtrace flags)
 *
 * There is nothing to set up or shut down. Every function may be called from any thread, keeps
 * errno, and copies its name, which may be any string. Equal names are the same region. */
#ifndef RTRACE_H
#define RTRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Enters a region on the calling thread. */
void rtrace_enter(const char *name);

/* Leaves a region. Any that were entered inside it and are still open end here too. */
void rtrace_leave(const char *name);

/* Records an instant. */
void rtrace_mark(const char *name);

/* Records a counter's new value. */
void rtrace_counter(const char *name, double value);

/* Names the calling thread's track. */
void rtrace_thread_name(const char *name);

/* Moves all that has been recorded into the trace. Nothing is lost without it: it is for reading
 * the trace of a process that is still running. */
void rtrace_flush(void);

#ifdef __cplusplus
}
#endif

#endif
