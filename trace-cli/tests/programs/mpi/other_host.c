/* Preloaded into a rank, this gives it a host of its own as far as rtrace can see: another name, another
 * boot, and clocks that are seconds off and drift by 50 parts in a million. Rank 0 keeps the true ones. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const long long OFFSET_NS[4] = {0, 7000000000, -3000000000, 11500000000};
static const long long DRIFT_PPM[4] = {0, 50, -50, 50};

static int (*true_clock)(clockid_t, struct timespec *);
static int host;
static long long began;
static char *ours, *ours_end;

static long long true_ns(clockid_t clock) {
    struct timespec now;
    true_clock(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int find_rtrace(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int index = 0; index < object->dlpi_phnum && strstr(object->dlpi_name, "/librtrace.so"); index++)
        if (object->dlpi_phdr[index].p_flags & PF_X) {
            ours = (char *)(object->dlpi_addr + object->dlpi_phdr[index].p_vaddr);
            ours_end = ours + object->dlpi_phdr[index].p_memsz;
        }
    return 0;
}

__attribute__((constructor)) static void begin(void) {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
    host = rank ? atoi(rank) % 4 : 0;
    *(void **)&true_clock = dlsym(RTLD_NEXT, "clock_gettime");
    began = true_ns(CLOCK_MONOTONIC);
    dl_iterate_phdr(find_rtrace, NULL);
}

/* Only librtrace is deceived: others pass such times on to the kernel. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    char *caller = __builtin_return_address(0);
    if ((clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) || caller < ours || caller >= ours_end)
        return (int)syscall(SYS_clock_gettime, clock, time);
    long long gained = OFFSET_NS[host], steady = true_ns(CLOCK_MONOTONIC);
    gained += (steady - began) * DRIFT_PPM[host] / 1000000;
    long long ns = (clock == CLOCK_MONOTONIC ? steady : true_ns(clock)) + gained;
    *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}

int open64(const char *path, int flags, ...) {
    if (!strcmp(path, "/proc/sys/kernel/random/boot_id") || !strcmp(path, "/proc/sys/kernel/hostname")) {
        int file = memfd_create("host", MFD_CLOEXEC);
        dprintf(file, "node%d\n", host);
        lseek(file, 0, SEEK_SET);
        return file;
    }
    va_list more;
    va_start(more, flags);
    int mode = va_arg(more, int);
    va_end(more);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
