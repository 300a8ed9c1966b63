"""Trains a small model on each rank of a torchrun job, under PyTorch's profiler: train.py FOLDER [stack].

Rank 1 sleeps for 100 ms in each step. Beside FOLDER, each rank leaves the profiler's own sums.
"""

import json
import os
import sys
import time
from pathlib import Path

import torch
from torch import distributed, nn, profiler

folder = sys.argv[1]
rank = int(os.environ["RANK"])
torch.set_num_threads(1)
distributed.init_process_group("gloo")
model = nn.parallel.DistributedDataParallel(nn.Linear(250, 40, bias=False))
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
batches = torch.utils.data.DataLoader(torch.ones(48, 250), batch_size=8)

with profiler.profile(
    record_shapes=True,
    with_stack="stack" in sys.argv[2:],
    schedule=profiler.schedule(wait=1, warmup=1, active=3, repeat=1),
    on_trace_ready=profiler.tensorboard_trace_handler(folder),
) as recording:
    for batch in batches:
        with profiler.record_function("forward"):
            loss = model(batch).sum()
        if rank == 1:
            with profiler.record_function("slow_aug"):
                time.sleep(0.1)
        loss.backward()
        optimiser.step()
        recording.step()

sums = {row.key: [row.count, row.self_cpu_time_total] for row in recording.key_averages()}
Path(f"{folder}.{rank}.sums").write_text(json.dumps(sums))
distributed.destroy_process_group()
