"""Regions that are shared, suspended, or used by threads and workers."""

import json

from recording import MS, Case

POOL = """
    import multiprocessing, sys, time, rtrace

    @rtrace.region
    def work(number):
        time.sleep(0.2 if number == 3 else 0.02)

    if __name__ == "__main__":
        with multiprocessing.get_context(sys.argv[1]).Pool(3) as pool:
            pool.map(work, range(9))
"""


class Blocks(Case):
    def test_overlapping_tasks_each_get_their_own_length(self):
        # Each task times its block from inside and from outside, and the span must lie between the two.
        run = self.run_script("""
            import asyncio, contextlib, json, time, rtrace
            bounds = {}

            @contextlib.contextmanager
            def by_generator(region):
                with region:
                    yield

            class ByClass:
                def __init__(self, region):
                    self.region = region
                def __enter__(self):
                    self.region.__enter__()
                def __exit__(self, *error):
                    self.region.__exit__(*error)

            async def inside(seconds):
                began = time.monotonic_ns()
                await asyncio.sleep(seconds)
                return time.monotonic_ns() - began

            async def async_with(region, seconds):
                async with region:
                    return await inside(seconds)

            async def plain_with(region, seconds):
                with region:
                    return await inside(seconds)

            async def generator(region, seconds):
                with by_generator(region):
                    return await inside(seconds)

            async def wrapper(region, seconds):
                with ByClass(region):
                    return await inside(seconds)

            async def exit_stack(region, seconds):
                with contextlib.ExitStack() as stack:
                    stack.enter_context(region)
                    return await inside(seconds)

            async def timed(form, region, delay):
                await asyncio.sleep(delay)
                began = time.monotonic_ns()
                least = await form(region, 0.2)
                bounds.setdefault(form.__name__, []).append((least, time.monotonic_ns() - began))

            async def main():
                regions = {form: rtrace.region(form.__name__) for form in [async_with, plain_with, generator, wrapper, exit_stack]}
                await asyncio.gather(*[timed(form, region, delay) for form, region in regions.items() for delay in [0, 0.1]])

            asyncio.run(main())
            print(json.dumps(bounds))
        """)
        self.assert_clean(run)
        bounds = json.loads(run.stdout)
        rows = {row["name"]: row for row in run.regions()}
        self.assertEqual(len(bounds), 5)
        for name, (first, second) in bounds.items():
            self.assertEqual((rows[name]["calls"], rows[name]["kind"]), (2, "async"), name)
            self.assertGreaterEqual(rows[name]["min_ns"], min(first[0], second[0]) - MS, name)
            self.assertLessEqual(rows[name]["max_ns"], max(first[1], second[1]) + MS, name)

    def test_only_a_block_that_can_be_suspended_leaves_its_thread(self):
        run = self.run_script("""
            import asyncio, contextlib, rtrace
            from rtrace import region

            @contextlib.contextmanager
            def phase(name):
                with region(name):
                    yield

            def plain():
                with region("awaits"):
                    pass

            async def task():
                with region("awaits"):
                    with region("between"), phase("phase in task"):
                        plain()
                    try:
                        raise KeyError
                    except KeyError:
                        await asyncio.sleep(0)

            def numbers():
                with region("prepare"):
                    pass
                with region("yields"):
                    yield 1

            with region("all"), phase("phase"):
                asyncio.run(task())
                list(numbers())
                abandoned = numbers()
                next(abandoned)
                del abandoned
        """)
        self.assert_clean(run)
        inner = "all/phase/between/phase in task"
        expected = {"all": 1, "all/phase": 1, "all/phase/between": 1, inner: 1, f"{inner}/awaits": 1, "all/phase/prepare": 2}
        self.assertEqual(run.paths(), expected)
        asynchronous = {row["name"]: row["calls"] for row in run.regions() if row["kind"] == "async"}
        self.assertEqual(asynchronous, {"awaits": 1, "yields": 2})

    def test_attributes_keep_their_types_in_every_form(self):
        run = self.run_script("""
            import asyncio, pickle, rtrace

            @rtrace.region("decorated", level=2)
            def decorated():
                pass

            async def task():
                async with rtrace.region("request", name="é", ok=True):
                    await asyncio.sleep(0)

            with pickle.loads(pickle.dumps(rtrace.region("halo", peer=-3, share=0.25, huge=2**70, shape=(2, 3)))):
                decorated()
            with rtrace.region("halo"):
                asyncio.run(task())
        """)
        self.assert_clean(run)
        found = []
        owner = None
        for event in run.events():
            if "key" in event:
                found.append((owner, event["key"], event["value"]))
            else:
                owner = event.get("name")
        expected = [("halo", "peer", -3), ("halo", "share", 0.25), ("halo", "huge", str(2**70)), ("halo", "shape", "(2, 3)")]
        expected += [("decorated", "level", 2), ("request", "name", "é"), ("request", "ok", "true")]
        self.assertCountEqual(found, expected)

    def test_a_decorated_function_takes_its_arguments_as_before(self):
        run = self.run_script("""
            import inspect, rtrace

            def outcome(function, arguments, keywords):
                try:
                    return function(*arguments, **keywords)
                except TypeError:
                    return "refused"

            for parameters in ["", "start, end=2", "start, /, end=2", "start, *, end=2", "start=1, *rest", "start, **others"]:
                function = eval(f"lambda {parameters}: dict(locals())")
                decorated = rtrace.region("decorated")(function)
                assert inspect.signature(decorated) == inspect.signature(function)
                for arguments in [(), (5,), (5, 6), (5, 6, 7)]:
                    for keywords in [{}, {"start": 8}, {"end": 9}]:
                        assert outcome(decorated, arguments, keywords) == outcome(function, arguments, keywords), parameters
        """)
        self.assert_clean(run)

    def test_wrong_arguments_raise_and_an_unused_region_leaves_no_file(self):
        run = self.run_script("""
            import pickle, rtrace, unittest
            raises = unittest.TestCase().assertRaises
            for arguments in [(), ("a", "b"), ([],), (3,)]:
                raises(TypeError, rtrace.region, *arguments)
            raises(TypeError, rtrace.region, name="a")
            raises(TypeError, rtrace.region, "a", **{f"key{number}": 0 for number in range(33)})
            assert pickle.loads(pickle.dumps(rtrace.region)) is rtrace.region
            rtrace.region("unused")(print)
        """)
        self.assertEqual(list(run.folder.iterdir()), [])


class ThreadsAndWorkers(Case):
    def test_threads_share_a_region_and_have_their_names(self):
        script = """
            import threading, rtrace
            shared = rtrace.region("shared")
            all_inside = threading.Barrier(3)

            def work():
                with shared:
                    all_inside.wait()

            threads = [threading.Thread(target=work, name=f"a loader with a long name {number}") for number in range(2)]
            for thread in threads:
                thread.start()
            work()
            for thread in threads:
                thread.join()
        """
        for record in [None, []]:
            run = self.run_script(script, record=record)
            self.assert_clean(run)
            self.assertEqual(run.paths(), {"shared": 3})
            self.assertEqual(run.thread_names(), {"main", "a loader with a long name 0", "a loader with a long name 1"})

    def test_the_workers_of_a_script_that_records_nothing_are_one_run(self):
        for method in ["fork", "spawn", "forkserver"]:
            run = self.run_script(POOL, method)
            self.assertEqual(len({path.name.split(".")[1] for path in run.folder.glob("*.rtrace")}), 1, method)
            self.assertEqual(run.calls(), {"work": 9}, method)

    def test_scripts_that_another_starts_are_runs_of_their_own(self):
        run = self.run_script("""
            import subprocess, sys, rtrace
            for _ in range(2):
                subprocess.run([sys.executable, "-c", "import rtrace; rtrace.mark('run')"], check=True)
        """)
        self.assertEqual(len({path.name.split(".")[1] for path in run.folder.glob("*.rtrace")}), 2)

    def test_time_mode_has_every_call_of_a_killed_worker(self):
        for method, record in [("fork", ["--time"]), ("spawn", None)]:
            work = self.run_script(POOL, method, record=record, environment={"RTRACE": "time"}).region("work")
            self.assertEqual(work["calls"], 9, method)
            self.assertGreaterEqual(work["max_ns"], 199 * MS, method)
