/* The C part of procedures.f90. */
static __attribute__((noinline)) void static_in_c_(void) { __asm__ volatile(""); }

void from_c_(void) { static_in_c_(); }
