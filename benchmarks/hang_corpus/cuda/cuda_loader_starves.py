"""Hung: the model stays on the GPU, and CUDA's own threads wake, while no batch ever comes."""

import queue
import time
from pathlib import Path

import torch

batches = queue.Queue()
for _ in range(40):
    batches.put(torch.randn(256, 1024).pin_memory())
model = torch.nn.Linear(1024, 1024).cuda()
for step in range(1, 501):
    if batches.empty():
        Path("hang-began").touch()
    batch = batches.get()  # HANG
    loss = model(batch.cuda(non_blocking=True)).square().mean()
    loss.backward()
    print(f"step {step}/500 loss {loss.item():.4f}")
    time.sleep(0.08)
