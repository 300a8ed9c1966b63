"""Greenlets, under `--python` and with regions. These tests need the package `greenlet`."""

import json

from recording import MS, Case

# Two greenlets take turns in one function. Each times its own sleeps, and has no event between a switch and its sleep.
TURNS = """
    import json, time, rtrace
    with rtrace.region("before the import"):
        pass
    import greenlet
    slept = {"short": 0, "long": 0}

    def take_turns(name, seconds):
        with rtrace.region(name):
            for _ in range(3):
                start = time.monotonic_ns()
                time.sleep(seconds)
                slept[name] += time.monotonic_ns() - start
                greenlet.getcurrent().parent.switch()

    def short():
        take_turns("short", 0.01)

    def long():
        take_turns("long", 0.04)

    with rtrace.region("all"):
        workers = [greenlet.greenlet(short), greenlet.greenlet(long)]
        for _ in range(4):
            for worker in workers:
                worker.switch()
            start = time.monotonic_ns()
            time.sleep(0.01)
            slept["all"] = slept.get("all", 0) + time.monotonic_ns() - start
    print(json.dumps(slept))
"""

# The program sets tracers of its own, by a name that it has imported before rtrace could know of greenlets.
OWN_TRACER = """
    import greenlet, rtrace
    from greenlet import gettrace, settrace

    def early(event, greenlets):
        print("early", event, greenlets[1] is greenlet.getcurrent())

    def failing(event, greenlets):
        raise KeyError

    def work():
        with rtrace.region("work"):
            greenlet.getcurrent().parent.switch()

    def run_two():
        workers = [greenlet.greenlet(work), greenlet.greenlet(work)]
        for worker in workers * 2:
            worker.switch()

    settrace(early)
    run_two()
    print(gettrace() is early, settrace(None) is early, gettrace(), repr(settrace), settrace.__doc__)
    run_two()
    settrace(failing)
    try:
        greenlet.greenlet(work).switch()
    except KeyError:
        print("failed", gettrace())
    run_two()
    try:
        settrace()
    except TypeError as error:
        print(error)
"""


class Greenlets(Case):
    def assert_own_times(self, run, names):
        """Each region has at least its own sleeps, and all together no more than the run's one outer region."""
        slept = json.loads(run.stdout)
        totals = {key: run.region(name)["total_ns"] for key, name in names.items()}
        for key, total in totals.items():
            self.assertGreater(total, slept[key] - MS, key)
        self.assertLess(sum(totals.values()), run.region("all")["total_ns"] - slept["all"] + MS)
        self.assertEqual([run.region(name)["calls"] for name in names.values()], [1, 1])
        self.assert_clean(run)

    def test_a_region_has_only_its_own_greenlets_time(self):
        run = self.run_script(TURNS, record=[])
        self.assert_own_times(run, {"short": "short", "long": "long"})
        self.assertEqual(run.paths(), {"before the import": 1, "all": 1, "all/short": 4, "all/long": 4})

    def test_a_function_has_only_its_own_greenlets_time(self):
        run = self.run_script(TURNS, record=["--python"])
        self.assert_own_times(run, {"short": "__main__.short", "long": "__main__.long"})
        self.assertEqual(run.calls()["__main__.take_turns"], 2)
        for name in ["short", "long"]:
            self.assertEqual(run.paths()[f"__main__.<module>/all/__main__.{name}/__main__.take_turns/{name}"], 4)

    def test_the_programs_own_tracer_works_as_it_does_unrecorded(self):
        plain = self.run_script(OWN_TRACER, environment={"RTRACE": "off"})
        self.assertEqual(plain.stdout.count("early switch True"), 8)
        for flags in [[], ["--python"]]:
            run = self.run_script(OWN_TRACER, record=flags)
            self.assertEqual(run.stdout, plain.stdout)
            self.assertEqual(run.calls()["work"], 6)
            self.assertFalse([path for path in run.paths() if path.split("/").count("work") > 1])
            self.assert_clean(run)

    def test_threads_children_and_killed_greenlets_are_followed(self):
        source = """
            import greenlet, os, threading

            def pause():
                greenlet.getcurrent().parent.switch()

            def run_three():
                workers = [greenlet.greenlet(pause) for _ in range(3)]
                for worker in workers:
                    worker.switch()
                workers[0].switch()
                workers[1].throw()

            def fork():
                if child := os.fork():
                    os.waitpid(child, 0)
                else:
                    pause()
                return child

            forker = greenlet.greenlet(fork)
            if not forker.switch():
                run_three()
                forker.switch()
                os._exit(0)
            thread = threading.Thread(target=run_three)
            thread.start()
            thread.join()
        """
        run = self.run_script(source, record=["--python"])
        self.assertEqual([run.calls()[name] for name in ["__main__.pause", "__main__.run_three"]], [7, 2])
        paths = {path for path in run.paths() if "__main__.pause" in path}
        in_thread = "threading.Thread._bootstrap/threading.Thread._bootstrap_inner/threading.Thread.run/"
        expected = {"__main__.pause", "__main__.run_three/__main__.pause"}
        # The third greenlet is killed as `run_three` returns.
        self.assertEqual({path.removeprefix(in_thread) for path in paths}, expected)
        self.assert_clean(run)
