/* With NAME, a stand-in for MPI such as serial builds of solvers have. With CALLER, a library that calls MPI. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Finalize(void);

#ifdef NAME
int MPI_Init(int *argc, char ***argv) { return printf("%s starts\n", NAME) < 0 || argc || argv; }
int MPI_Finalize(void) { return printf("%s stops\n", NAME) < 0; }
#endif

#ifdef CALLER
void start(void) { MPI_Init(NULL, NULL); }
void stop(void) { MPI_Finalize(); }
#endif

#ifdef AT_LOAD
__attribute__((constructor)) static void on_load(void) { start(); }
#endif
