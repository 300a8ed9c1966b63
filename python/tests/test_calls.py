"""`rtrace record --python`. Only the test of regions imports the package."""

import collections
import json
import sys

from recording import MS, Case

MAIN = "__main__.<module>"

# A real program: the standard library parses, prints, compares and tokenises some of its own source.
WORKLOAD = """
    import ast, asyncio, difflib, fractions, gc, io, json, pprint, sys, textwrap, tokenize
    SOURCE = open(textwrap.__file__).read()

    async def count(limit):
        for number in range(limit):
            await asyncio.sleep(0)
            yield number

    async def total():
        return sum([number async for number in count(20)])

    def work():
        printed = ast.unparse(ast.parse(SOURCE))
        list(difflib.unified_diff(SOURCE.splitlines(), printed.splitlines()))
        tokens = list(tokenize.generate_tokens(io.StringIO(printed).readline))
        pprint.pformat([tuple(token) for token in tokens[:50]], width=40)
        json.dumps([token.string for token in tokens], indent=1)
        sum(fractions.Fraction(1, number) for number in range(1, 50))
        for text in ["[1, 2", "f(x)", "{1: 2}"]:
            try:
                ast.literal_eval(text)
            except (SyntaxError, ValueError):
                pass
        asyncio.run(total())

    # The first round imports modules and fills caches. The collector would run finalisers at times of its own.
    work()
    gc.collect()
    gc.disable()
    if sys.argv[1] == "cProfile":
        import cProfile
        profile = cProfile.Profile()
        profile.runcall(work)
        entries = [entry for entry in profile.getstats() if not isinstance(entry.code, str)]
        modules = {getattr(module, "__file__", ""): module.__name__ for module in sys.modules.values()}
        modules |= {f"<frozen {name}>": module.__name__ for name, module in sys.modules.items()}
        modules["<string>"] = "namedtuple"
        entries = [entry for entry in entries if not entry.code.co_filename.startswith("<frozen importlib")]
        print(json.dumps([(f"{modules[entry.code.co_filename]}.{entry.code.co_name}", entry.callcount) for entry in entries]))
    else:
        import ctypes
        library = ctypes.PyDLL(None)
        resume, pause = library.rtrace_resume, library.rtrace_pause
        resume()
        work()
        pause()
"""


def by_package_and_name(calls):
    """Sums counts by the first and last parts of their names, since cProfile knows no qualified names before Python 3.11."""
    sums = collections.Counter()
    for name, count in calls:
        parts = name.split(".")
        # Each named tuple's generated code has a module name of its own.
        package = "namedtuple" if name.startswith("namedtuple") else parts[0]
        sums[package, parts[-1]] += count
    return sums


class Calls(Case):
    def record(self, source, *arguments, options=(), **settings):
        return self.run_script(source, *arguments, record=["--python", *options], **settings)

    def test_counts_equal_cprofiles_on_a_real_program(self):
        same_hashes = {"PYTHONHASHSEED": "0"}
        expected = by_package_and_name(json.loads(self.run_script(WORKLOAD, "cProfile", environment=same_hashes).stdout))
        found = by_package_and_name(self.record(WORKLOAD, "rtrace", options=["--paused"], environment=same_hashes).calls().items())
        self.assertGreater(len(expected), 200)
        self.assertGreater(sum(expected.values()), 10_000)
        self.assertEqual((found - expected, expected - found), ({}, {}))

    def test_names_and_nesting_in_every_mode_of_the_interpreter(self):
        script = """
            import time

            class Grid:
                class Cell:
                    def fail(self):
                        raise KeyError

            def numbers():
                try:
                    yield 1
                except KeyError:
                    yield 2

            def solve():
                def helper():
                    time.sleep(0.02)
                    Grid.Cell().fail()
                try:
                    helper()
                except KeyError:
                    pass
                generator = numbers()
                assert (next(generator), generator.throw(KeyError), list(generator)) == (1, 2, [])

            solve()
        """
        solve = f"{MAIN}/__main__.solve"
        helper = f"{solve}/__main__.solve.<locals>.helper"
        expected = {MAIN: 1, solve: 1, helper: 1, f"{helper}/__main__.Grid.Cell.fail": 1, f"{solve}/__main__.numbers": 3}
        expected |= {f"{MAIN}/__main__.Grid": 1, f"{MAIN}/__main__.Grid/__main__.Grid.Cell": 1}
        for flags in [[], ["-I", "-S", "-X", "dev"]]:
            run = self.record(script, flags=flags)
            self.assert_clean(run)
            self.assertEqual({path: count for path, count in run.paths().items() if path.startswith(MAIN)}, expected)
            self.assertGreaterEqual(run.region("__main__.solve")["min_ns"], 19 * MS)

    def test_an_import_is_one_span_with_only_the_users_code_inside(self):
        self.write("mine.py", "import decimal, textwrap\ndef setup():\n    textwrap.dedent('')\nsetup()")
        paths = self.record("import mine", flags=["-S"]).paths()
        mine = f"{MAIN}/import mine/mine.<module>"
        self.assertEqual([path for path in paths if "decimal" in path], [f"{mine}/import decimal"])
        self.assertEqual(paths[f"{mine}/mine.setup/textwrap.dedent"], 1)
        self.assertLess(sum(paths.values()), 100)

    def test_threads_workers_and_subprocesses_are_followed(self):
        script = """
            import multiprocessing, os, subprocess, sys, threading

            def work():
                pass

            def fork():
                if child := os.fork():
                    os.waitpid(child, 0)
                return child

            if __name__ == "__main__":
                if not fork():
                    work()
                    sys.exit()
                subprocess.run([sys.executable, "-c", "def work(): pass\\nwork()"], check=True)
                workers = [multiprocessing.get_context(method).Process(target=work) for method in ["fork", "spawn"]]
                for worker in [*workers, threading.Thread(target=work, name="loader")]:
                    worker.start()
                    worker.join()
                # This process of `spawn`'s would otherwise outlive the script.
                multiprocessing.resource_tracker._resource_tracker._stop()
        """
        run = self.record(script)
        self.assert_clean(run)
        self.assertEqual(run.calls()["__main__.work"], 5)
        self.assertIn("loader", run.thread_names())

    def test_time_mode_has_every_call_of_a_pool(self):
        script = """
            import multiprocessing, time
            def work(_):
                time.sleep(0.02)
            with multiprocessing.get_context("fork").Pool(3) as pool:
                pool.map(work, range(9))
        """
        self.assertEqual(self.record(script, options=["--time"]).calls()["__main__.work"], 9)

    def test_filters_and_throttling_apply(self):
        script = """
            def tiny():
                pass
            def step():
                tiny()
            for _ in range(1000):
                step()
        """
        run = self.record(script, options=["--include=__main__.*", "--exclude=step"])
        self.assertEqual(run.paths(), {MAIN: 1, f"{MAIN}/__main__.tiny": 1000})
        tiny = self.record(script, options=["--throttle=100,1s"]).region("__main__.tiny")
        self.assertEqual((tiny["calls"], tiny["throttled"]), (1000, 900))

    def test_the_program_its_debugger_and_its_sitecustomize_see_no_difference(self):
        self.write("sitecustomize.py", "import sys\nsys.is_customised = True")
        script = """
            import io, pdb, sys, trace

            def down(depth):
                try:
                    return down(depth + 1)
                except RecursionError:
                    return depth

            def work():
                answer = 42
                return answer

            coverage = trace.Trace(trace=False)
            coverage.runfunc(work)
            debugger = pdb.Pdb(stdin=io.StringIO("next\\np answer\\ncontinue\\n"), stdout=sys.stdout, nosigint=True, readrc=False)
            debugger.runcall(work)
            print(sys.is_customised, sys.path, sys.getprofile(), down(0), sorted(coverage.results().counts.items()))
        """
        environment = {"PYTHONPATH": str(self.folder)}
        run = self.record(script, environment=environment)
        self.assertEqual(run.stdout, self.run_script(script, environment=environment).stdout)
        self.assertIn("(Pdb) 42", run.stdout)
        self.assertEqual(run.calls()["__main__.work"], 2)
        self.assert_clean(run)

    def test_the_programs_own_profiler_works_and_any_loss_is_told(self):
        run = self.record("""
            import cProfile
            def work():
                pass
            profile = cProfile.Profile()
            profile.runcall(work)
            assert [entry.callcount for entry in profile.getstats() if entry.code is work.__code__] == [1]
        """)
        if sys.version_info >= (3, 12):
            self.assert_clean(run)
            self.assertEqual(run.calls()["__main__.work"], 1)
        else:
            self.assertIn("a profiler of its own", run.stderr)
            self.assertIn("a profiler of its own", run.output_of("info", "--json"))

    def test_regions_nest_among_the_calls(self):
        script = """
            import contextlib, rtrace

            @contextlib.contextmanager
            def phase():
                with rtrace.region("phase"):
                    yield

            @rtrace.region("decorated")
            def step():
                with rtrace.region("halo"):
                    pass

            with phase():
                step()
        """
        run = self.record(script)
        self.assert_clean(run)
        self.assertEqual(run.paths()[f"{MAIN}/decorated/__main__.step/halo"], 1)
        self.assertEqual((run.region("phase")["kind"], run.region("phase")["calls"]), ("async", 1))
        self.assertEqual([name for name in run.calls() if name.startswith(("rtrace.", "dis."))], [])
