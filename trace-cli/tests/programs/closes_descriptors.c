/* closes_descriptors FILE: closes every descriptor as a daemon does, and reuses them all for FILE. */
#include "common.h"

static void *late_thread(void *unused) {
    record("after", 1000000);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    record("before", 1000);
    for (int descriptor = 3; descriptor < 4096; descriptor++) close(descriptor);
    CHECK(chdir("/") == 0);
    int last = -1;
    for (int i = 0; i < 200; i++) CHECK((last = open(argv[1], O_RDWR | O_CREAT, 0600)) >= 0);
    record("after", 1000000);
    join(spawn(late_thread, 0));
    rtrace_flush();
    for (int descriptor = 3; descriptor <= last; descriptor++) CHECK(fcntl(descriptor, F_GETFD) >= 0);
    CHECK(write(last, "mine", 4) == 4);
    return 0;
}
