"""A fork warns of the program's own threads, and never of rtrace's."""

import sys

from recording import Case

FORKS = """
    import os, threading, time, warnings, rtrace

    def warnings_of(fork):
        with warnings.catch_warnings(record=True) as caught, rtrace.region("fork"):
            warnings.simplefilter("always")
            child = fork()
            if child == 0:
                os._exit(0)
            os.waitpid(child, 0)
        return len(caught)

    print(warnings_of(os.fork), warnings_of(lambda: os.forkpty()[0]))
    # The writer thread is back.
    print(len(os.listdir("/proc/self/task")))
    threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    print(warnings_of(os.fork))
"""


class Forks(Case):
    def test_only_the_programs_own_threads_give_a_warning(self):
        with_own_thread = "1" if sys.version_info >= (3, 12) else "0"
        for flags in [None, ["--python"]]:
            run = self.run_script(FORKS, record=flags)
            self.assertEqual(run.stdout.split(), ["0", "0", "2", with_own_thread], flags)
            self.assertEqual(run.calls()["fork"], 3)
