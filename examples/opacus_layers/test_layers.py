"""Gates a training step of each of Opacus's layers, with its overhead over the torch.nn twin."""

import opacus
import perfgate
import pytest
import torch
from opacus import layers
from torch import nn

BATCH = 16

# Each has the class of Opacus's own where it replaces torch's, the arguments, and a sample's shape.
LAYERS = {
    "linear": (nn.Linear, nn.Linear, (256, 256), (256,)),
    "conv": (nn.Conv2d, nn.Conv2d, (16, 16, 3), (16, 16, 16)),
    "layer_norm": (nn.LayerNorm, nn.LayerNorm, (256,), (32, 256)),
    "group_norm": (nn.GroupNorm, nn.GroupNorm, (4, 16), (16, 16, 16)),
    "embedding": (nn.Embedding, nn.Embedding, (1000, 64), (32,)),
    "attention": (layers.DPMultiheadAttention, nn.MultiheadAttention, (64, 4), (32, 64)),
    "gru": (layers.DPGRU, nn.GRU, (32, 32), (8, 32)),
    "lstm": (layers.DPLSTM, nn.LSTM, (32, 32), (8, 32)),
}
SEQUENCES = {"attention", "gru", "lstm"}


def train_step(layer, inputs):
    def step():
        output = layer(*inputs)
        (output[0] if isinstance(output, tuple) else output).sum().backward()
        layer.zero_grad(set_to_none=True)

    return step


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("name", LAYERS)
def test_train_step(no_regression, name):
    private_kind, plain_kind, arguments, shape = LAYERS[name]
    keywords = {"batch_first": True} if name in SEQUENCES else {}
    private = opacus.GradSampleModule(private_kind(*arguments, **keywords)).to(perfgate.device())
    plain = plain_kind(*arguments, **keywords).to(perfgate.device())

    size = (BATCH, *shape)
    batch = torch.randint(1000, size) if name == "embedding" else torch.randn(size)
    inputs = [batch.to(perfgate.device())] * (3 if name == "attention" else 1)

    no_regression(train_step(private, inputs), twin=train_step(plain, inputs), items=BATCH)
