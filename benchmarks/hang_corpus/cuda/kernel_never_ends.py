"""Hung: at step 40 a kernel spins on, and the trainer waits for its loss."""

from pathlib import Path

import torch
from tqdm import trange

FIVE_MINUTES_IN_CYCLES = 300 * 2 * 10**9  # it does end, so that a lost run frees the GPU

model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(8))).cuda()
batch = torch.randn(8192, 4096, device="cuda")
for step in trange(500):
    loss = model(batch).square().mean()
    loss.backward()
    if step == 40:
        torch.cuda.synchronize()
        Path("hang-began").touch()
        torch.cuda._sleep(FIVE_MINUTES_IN_CYCLES)
    value = loss.item()  # HANG
