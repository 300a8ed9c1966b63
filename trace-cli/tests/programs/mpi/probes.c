/* Probes for MPI in every way, and prints what it finds. It is a program, or with LIBRARY a library.
 *
 * The program's arguments are steps:
 *   probe                                     probes from the program
 *   local, global, lazy or deep, then a file  loads a library so, and has it probe if it can; deep-lazy is both
 *   close                                     closes the last library
 *   start, stop                               calls MPI through what the program's probes find
 *   call NAME                                 calls a function of the last library */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

typedef void Function(void);

__attribute__((weak)) Function MPI_Init, MPI_Finalize, PMPI_Send, mpi_init_, mpi_barrier_f08_, MPI_Send_c, MPI_Isendrecv;

/* The loader fills this in through data relocations. */
static Function *volatile table[] = {MPI_Init, PMPI_Send, mpi_init_, MPI_Isendrecv};

static void look_up(void *handle, const char *name) {
    int is_found = dlsym(handle, name) != NULL;
    const char *error = dlerror();
    printf(" %s %d (%s)", name, is_found, error ? error : "no error");
}

static void report(const char *place) {
    printf("%s: weak %d%d%d%d%d", place, !!MPI_Init, !!PMPI_Send, !!mpi_init_, !!mpi_barrier_f08_, !!MPI_Send_c);
    printf(" table %d%d%d%d", !!table[0], !!table[1], !!table[2], !!table[3]);
    look_up(RTLD_DEFAULT, "MPI_Init");
    look_up(RTLD_DEFAULT, "mpi_init_");
    look_up(RTLD_NEXT, "PMPI_Send");
    look_up(dlopen(NULL, RTLD_NOW), "MPI_Finalize");
    printf(" same %d\n", !MPI_Init || dlsym(RTLD_DEFAULT, "MPI_Init") == (void *)table[0]);
}

#ifdef LIBRARY
__attribute__((constructor)) static void on_load(void) { report("constructor"); }

void probe(void) { report("library"); }

void start_through_table(void) { ((int (*)(int *, char ***))table[0])(NULL, NULL); }

void stop_through_dlsym(void) { ((Function *)dlsym(RTLD_DEFAULT, "MPI_Finalize"))(); }
#else
static void *load(const char *how, const char *file) {
    int mode = strstr(how, "lazy") ? RTLD_LAZY : RTLD_NOW;
    mode |= !strcmp(how, "global") ? RTLD_GLOBAL : strstr(how, "deep") ? RTLD_DEEPBIND : 0;
    errno = 0;
    void *library = dlopen(file, mode);
    int left_in_errno = errno;
    const char *error = dlerror();
    printf("dlopen: %s, errno %d\n", error ? error : "no error", left_in_errno);
    Function *probe = library ? (Function *)dlsym(library, "probe") : NULL;
    if (probe) probe();
    return library;
}

int main(int argc, char **argv) {
    void *library = NULL;
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (!strcmp(step, "probe")) report("program");
        else if (!strcmp(step, "close")) dlclose(library);
        else if (!strcmp(step, "call")) ((Function *)dlsym(library, argv[++i]))();
        else if (!strcmp(step, "start")) ((int (*)(int *, char ***))dlsym(RTLD_DEFAULT, "MPI_Init"))(NULL, NULL);
        else if (!strcmp(step, "stop")) ((Function *)dlsym(dlopen(NULL, RTLD_NOW), "MPI_Finalize"))();
        else library = load(step, argv[++i]);
    }
    return 0;
}
#endif
