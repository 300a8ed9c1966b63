/* Acts out its arguments: +name enters, -name leaves, =key attaches, !name marks, and the words below.
 * "repeat N" runs the words up to "again" so many times; "thread" runs those up to "join" on one.
 * "{a", "{b" and "{x" run those up to "}" in a scope whose name is a literal. */
#include <pthread.h>
#include <rtrace.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf target;

static void jump_out(void) {
    RTRACE_REGION("jumped over");
    longjmp(target, 1);
}

static void jump(void) {
    if (!setjmp(target)) jump_out();
}

/* Returns the word that ended it. */
static void *act(void *start) {
    char **word = start;
    for (; *word && strcmp(*word, "again") && strcmp(*word, "join") && **word != '}'; word++) {
        pthread_t thread;
        void *end = word;
        if (**word == '+') RTRACE_REGION_START(*word + 1);
        else if (**word == '-') RTRACE_REGION_END(*word + 1);
        else if (**word == '=') rtrace_attribute_int(*word + 1, 1);
        else if (**word == '!') RTRACE_MARK(*word + 1);
        else if (!strcmp(*word, "{a")) RTRACE_SECTION("a", end = act(word + 1));
        else if (!strcmp(*word, "{b")) RTRACE_SECTION("b", end = act(word + 1));
        else if (!strcmp(*word, "{x")) RTRACE_SECTION("x", end = act(word + 1));
        else if (!strcmp(*word, "null")) RTRACE_SECTION((const char *)NULL, rtrace_attribute_text(NULL, NULL));
        else if (!strcmp(*word, "pause")) rtrace_pause();
        else if (!strcmp(*word, "resume")) rtrace_resume();
        else if (!strcmp(*word, "ask")) printf("%d %d %s\n", rtrace_is_recording(), rtrace_mode(), rtrace_prefix());
        else if (!strcmp(*word, "nap")) usleep(2000);
        else if (!strcmp(*word, "hang")) pause();
        else if (!strcmp(*word, "flush")) rtrace_flush();
        else if (!strcmp(*word, "kill")) raise(SIGKILL);
        else if (!strcmp(*word, "_exit")) _exit(7);
        else if (!strcmp(*word, "jump")) jump();
        else if (!strcmp(*word, "fork") && fork()) wait(NULL);
        else if (!strcmp(*word, "thread") && !pthread_create(&thread, NULL, act, word + 1)) pthread_join(thread, &end);
        else if (!strcmp(*word, "repeat"))
            for (long left = atol(word[1]); left > 0; left--) end = act(word + 2);
        word = end;
    }
    return word;
}

int main(int argc, char **argv) { return act(argv + 1) != argv + argc; }
