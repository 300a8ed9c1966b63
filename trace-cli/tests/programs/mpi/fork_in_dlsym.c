/* Forks while another thread keeps calling dlsym. Each child calls it too, and is killed if that hangs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void *keep_looking(void *unused) {
    while (dlsym(RTLD_DEFAULT, "puts")) {}
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, keep_looking, NULL);
    int ended = 0;
    for (; ended < 50; ended++) {
        if (fork() == 0) {
            alarm(20);
            _exit(dlsym(RTLD_DEFAULT, "puts") == NULL);
        }
        int status;
        wait(&status);
        if (status != 0) break;
    }
    printf("%d children ended\n", ended);
    return 0;
}
