/* Asynchronous regions: they overlap, end on another thread, and one never ends. Then it may be killed. */
#include <pthread.h>
#include <rtrace.h>
#include <signal.h>
#include <unistd.h>

static unsigned long long handles[3];

static void *finish(void *unused) {
    usleep(20000);
    for (int i = 0; i < 3; i++) rtrace_async_end(handles[i]);
    rtrace_async_end(handles[0]);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    for (int i = 0; i < 3; i++) handles[i] = rtrace_async_begin("request");
    if (pthread_create(&thread, NULL, finish, argv) || pthread_join(thread, NULL)) return 1;
    for (int i = 0; i < 30000; i++) rtrace_async_end(rtrace_async_begin("many"));
    rtrace_async_begin("forgotten");
    /* There is no device here, so these do nothing. */
    RTRACE_CUDA_REGION("no driver", NULL);
    RTRACE_OPENCL_REGION("no queue", NULL);
    return argc > 1 ? raise(SIGKILL) : 0;
}
