/* Enters new namespaces and joins them again, as a container runtime does, and prints each result.
 * With an argument it makes the calls through syscall(). */
#include "common.h"
#include <sched.h>
#include <sys/syscall.h>

static int is_direct;

static UNTRACED void report(const char *what, long result) {
    printf("%s %ld %d\n", what, result, result ? errno : 0);
    fflush(stdout);
    for (int i = 0; i < 1000; i++) step();
}

static UNTRACED long leave(int flags) { return is_direct ? syscall(SYS_unshare, flags) : unshare(flags); }
static UNTRACED long join(int file, int kind) { return is_direct ? syscall(SYS_setns, file, kind) : setns(file, kind); }

static UNTRACED int open_namespace(pid_t process, const char *kind) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", process, kind);
    return open(path, O_RDONLY);
}

int main(int argc, char **argv) {
    int ready[2];
    char byte;
    is_direct = argc > 1 && argv[1];
    work();
    /* The kernel refuses this while it counts any other thread, however briefly. */
    for (int i = 0; i < 200; i++) CHECK(!leave(CLONE_THREAD));
    report("bad flags", leave(-1));
    CHECK(!pipe(ready));
    pid_t container = fork();
    if (!container) {
        step();
        report("new user", leave(CLONE_NEWUSER | CLONE_NEWNS));
        CHECK(write(ready[1], "", 1) == 1);
        pause();
    }
    CHECK(read(ready[0], &byte, 1) == 1);
    int user = open_namespace(container, "user"), mounts = open_namespace(container, "mnt");
    kill(container, SIGKILL);
    wait(NULL);
    report("join user", join(user, CLONE_NEWUSER));
    report("join mounts", join(mounts, CLONE_NEWNS));
    report("new pids", leave(CLONE_NEWPID));
    work();
    return 0;
}
