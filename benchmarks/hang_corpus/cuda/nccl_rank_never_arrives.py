"""Hung: rank 1 waits for a batch that never comes, so rank 0 stays in NCCL's kernel."""

import os
import queue
import time
from pathlib import Path

import torch
import torch.distributed as dist
from tqdm import trange

rank = int(os.environ["RANK"])
os.environ["NCCL_HOSTID"] = f"host{rank}"  # NCCL refuses two ranks of one host on one GPU
dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256).cuda())
batches = queue.Queue()
for _ in range(40 if rank == 1 else 500):
    batches.put(torch.randn(8, 256, device="cuda"))
for _ in trange(500, disable=rank != 0):
    if batches.empty():
        Path("hang-began").touch()
    batch = batches.get()  # HANG
    loss = model(batch).square().mean()
    loss.backward()
    value = loss.item()
    time.sleep(0.08)
