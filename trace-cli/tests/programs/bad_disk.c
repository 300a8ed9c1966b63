/* Preloaded, it spoils the calls with which rtrace changes its files. BAD_DISK says how:
 *
 *   kill N CALL   kills the process just before call N / 2 of that name, or if N is odd just after it.
 *                 A write gets only half way.
 *   slow N        from call N on, each takes two milliseconds, and the first on the trace three seconds.
 *   lose N        deletes $RTRACE_OUTPUT before call N. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A trace has a descriptor far past the program's own. */
#define TRACE 200

static atomic_long calls;
static atomic_flag slept = ATOMIC_FLAG_INIT;

static int delete(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)place;
    return unlinkat(AT_FDCWD, path, kind == FTW_DP ? AT_REMOVEDIR : 0);
}

static long spoil(const char *name, long number, long a, long b, long c, long d) {
    const char *plan = getenv("BAD_DISK");
    int kills = !strncmp(plan, "kill", 4);
    long call = kills && !strstr(plan, name) ? -1 : calls++, chosen = atol(plan + 5);
    if (kills && call == chosen / 2) {
        if (chosen % 2) syscall(number, a, b, number == SYS_pwrite64 ? c / 2 : c, d);
        kill(getpid(), SIGKILL);
    }
    if (!strncmp(plan, "slow", 4) && call >= chosen) usleep(a >= TRACE && !atomic_flag_test_and_set(&slept) ? 3000000 : 2000);
    if (!strncmp(plan, "lose", 4) && call == chosen && nftw(getenv("RTRACE_OUTPUT"), delete, 8, FTW_DEPTH | FTW_PHYS)) abort();
    return syscall(number, a, b, c, d);
}

ssize_t pwrite64(int file, const void *bytes, size_t len, off64_t at) {
    return spoil("write", SYS_pwrite64, file, (long)bytes, (long)len, at);
}

int fallocate(int file, int mode, off_t at, off_t len) { return (int)spoil("grow", SYS_fallocate, file, mode, at, len); }

int ftruncate64(int file, off64_t len) { return (int)spoil("trim", SYS_ftruncate, file, len, 0, 0); }

int unlink(const char *path) { return (int)spoil("remove", SYS_unlinkat, AT_FDCWD, (long)path, 0, 0); }
