"""Healthy: rank 0 validates in silence, while rank 1 waits for it in NCCL's barrier."""

import os
import time

import torch
import torch.distributed as dist
from tqdm import trange

PAUSE_S = float(os.environ.get("PAUSE_S", 50))

rank = int(os.environ["RANK"])
os.environ["NCCL_HOSTID"] = f"host{rank}"  # NCCL refuses two ranks of one host on one GPU
dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
layer = torch.nn.Linear(1024, 1024).cuda()
model = torch.nn.parallel.DistributedDataParallel(layer)
batch = torch.randn(4096, 1024, device="cuda")


@torch.no_grad()
def validate():
    total, end_s = 0.0, time.monotonic() + PAUSE_S
    while time.monotonic() < end_s:
        total += layer(batch).square().mean().item()
    return total


for step in trange(50, disable=rank != 0):
    model(batch).square().mean().backward()
    time.sleep(0.08)
    if step == 40:
        if rank == 0:
            validate()
        dist.barrier()
dist.destroy_process_group()
