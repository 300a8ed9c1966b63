/* Computes before, during and after a pause. */
#include "burn.h"

#include <rtrace.h>

BURNER(before_pause)
BURNER(during_pause)
BURNER(after_pause)

int main(void) {
    before_pause(200);
    rtrace_pause();
    during_pause(200);
    rtrace_resume();
    after_pause(200);
    return 0;
}
