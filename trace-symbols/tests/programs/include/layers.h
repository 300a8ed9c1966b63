static volatile int sink;

/* The label gives a test the address of an instruction in inlined code. */
static inline __attribute__((always_inline)) void innermost(int value) {
    __asm__ volatile(".globl planted\nplanted: nop"); /* innermost works */
    sink = value;
}
