"""The other half, with torch and the threads that it chooses."""

import torch
from edits import slowed
from torch import nn


def train(model, batch):
    model(batch).sum().backward()
    model.zero_grad()


def test_mlp(benchmark):
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10))
    benchmark(slowed, train, model, torch.randn(64, 256))


def test_conv(benchmark):
    with torch.no_grad():
        benchmark(slowed, nn.Conv2d(16, 32, 3), torch.randn(8, 16, 32, 32))


def test_attention(benchmark):
    x = torch.randn(8, 128, 32)
    benchmark(slowed, lambda: torch.softmax(x @ x.mT, -1) @ x)


def test_small_operators(benchmark):
    def recur(state):
        for _ in range(20):
            state = torch.tanh(state * 0.5 + 1)

    benchmark(slowed, recur, torch.randn(64))
