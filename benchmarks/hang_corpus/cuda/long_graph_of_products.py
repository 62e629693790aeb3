"""Healthy: it queues a long series of matrix products, and waits for them in one call."""

import os
import time

import torch

PAUSE_S = float(os.environ.get("PAUSE_S", 50))

matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
product = matrix @ matrix
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    for _ in range(60):
        torch.matmul(matrix, matrix, out=product)
for step in range(1, 41):
    start_s = time.monotonic()
    graph.replay()
    torch.cuda.synchronize()
    step_s = time.monotonic() - start_s
    print(f"step {step}/41")
for _ in range(round(PAUSE_S / step_s)):
    graph.replay()
torch.cuda.synchronize()
print("step 41/41")
