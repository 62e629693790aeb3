"""Healthy: it warms a model up on the GPU, and then serves, although no request comes."""

import http.server
import os
import threading
import time

import torch
from tqdm import trange

PAUSE_S = float(os.environ.get("PAUSE_S", 50))

model = torch.nn.Linear(4096, 4096).cuda()
for _ in trange(30, desc="warm-up"):
    model(torch.randn(64, 4096, device="cuda")).sum().item()
    time.sleep(0.08)
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
threading.Timer(PAUSE_S, server.shutdown).start()
server.serve_forever()
