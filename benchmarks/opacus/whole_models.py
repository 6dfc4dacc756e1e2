"""The models of perf_tests/layers/whole_steps.cpp, trained by Opacus."""

import torch
import transformers
from opacus import PrivacyEngine
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from native import Loop

MODELS = ("mlp", "cnn", "transformer", "minilm")
CLASSES, TOKENS, LENGTH, WIDTH, HEADS = 10, 8000, 64, 256, 4


class Block(nn.Module):  # type: ignore[misc]
    """Linear layers round the fused operator, so that ghost clipping covers all of them."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.join = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.project(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(*parts)
        x = x + self.join(attended.transpose(1, 2).flatten(2))
        return x + self.feed(x)


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(TOKENS, WIDTH)
        self.positions = nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.Sequential(Block(), Block(), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        places = torch.arange(LENGTH).repeat(len(ids), 1)
        return self.head(self.blocks(self.tokens(ids) + self.positions(places)).mean(1))


class MiniLm(nn.Module):  # type: ignore[misc]
    """Opacus cannot train a TorchScript file, so this is the Python model behind it."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(
            "sentence-transformers/all-MiniLM-L6-v2",
            add_pooling_layer=False,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
        ).train()
        self.head = nn.Linear(384, CLASSES)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        places = torch.arange(LENGTH).repeat(len(ids), 1)
        states = self.encoder(ids, ids != 0, torch.zeros_like(ids), places).last_hidden_state
        return self.head(states.mean(1))


def build(model: str) -> tuple[nn.Module, torch.Tensor]:
    if model == "minilm":
        is_token = torch.arange(LENGTH) < torch.randint(LENGTH // 4, LENGTH + 1, (32, 1))
        return MiniLm(), torch.randint(1, TOKENS, (32, LENGTH)) * is_token
    if model == "transformer":
        return Transformer(), torch.randint(TOKENS, (64, LENGTH))
    if model == "mlp":
        hidden = [nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU()]
        return nn.Sequential(*hidden, nn.Linear(1024, CLASSES)), torch.randn(256, 784)
    stages = []
    for before, after in ((3, 32), (32, 64), (64, 64), (64, 128)):
        stages += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)]
    stages[-1:] = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, CLASSES)]
    return nn.Sequential(*stages), torch.randn(64, 3, 32, 32)


def opacus_step(model: str, mode: str) -> Loop:
    module, inputs = build(model)
    labels = torch.randint(CLASSES, (len(inputs),))
    criterion = nn.CrossEntropyLoss()
    module, optimizer, *rest = PrivacyEngine().make_private(
        module=module,
        optimizer=torch.optim.SGD(module.parameters(), lr=1e-4),
        criterion=criterion,
        data_loader=DataLoader(TensorDataset(inputs, labels), batch_size=len(inputs)),
        noise_multiplier=1.0,
        max_grad_norm=1.0,
        poisson_sampling=False,
        grad_sample_mode=mode,
    )
    if mode == "ghost":
        criterion = rest[0]

    def loop(times: int) -> None:
        for _ in range(times):
            criterion(module(inputs), labels).backward()
            optimizer.step()
            optimizer.zero_grad(set_to_none=True)

    return loop
