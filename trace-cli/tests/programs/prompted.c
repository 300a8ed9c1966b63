/* Makes one call for each byte that it reads. */
#include <rtrace.h>
#include <stdio.h>

int main(void) {
    while (getchar() != EOF) RTRACE_SECTION("prompted", );
    return 0;
}
