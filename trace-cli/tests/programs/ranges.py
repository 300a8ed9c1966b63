"""Ranges as Python's nvtx package makes them."""

import nvtx


@nvtx.annotate("step")
def step(number):
    with nvtx.annotate("résidu", payload=number):
        nvtx.mark("tick")
    with nvtx.annotate("save", domain="io"), nvtx.annotate("compress", domain="io"):
        pass


whole = nvtx.start_range("whole")
for number in range(3):
    step(number)
nvtx.end_range(whole)
