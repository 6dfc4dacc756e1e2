"""Exports all-MiniLM-L6-v2 as it is and with a seventh layer, and prints what that layer costs."""

import argparse
import copy
import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import torch
import transformers

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = torch.randint(1000, 20000, (1, 128))


class Encoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layers: int) -> None:
        super().__init__()
        model = transformers.AutoModel.from_pretrained(MODEL, attn_implementation="eager")
        self.embeddings, self.layers = model.embeddings, model.encoder.layer
        while len(self.layers) < layers:
            self.layers.append(copy.deepcopy(self.layers[-1]))

    def forward(self, tokens: Any) -> Any:
        states = self.embeddings(input_ids=tokens)
        for layer in self.layers:
            states = layer(states)
        return states.mean(1)


def export(layers: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    model = Encoder(layers).eval()
    torch.jit.trace(model, TOKENS).save(str(folder / "encoder.pt"))
    torch._inductor.aoti_compile_and_package(
        torch.export.export(model, (TOKENS,)), package_path=str(folder / "encoder.pt2")
    )


def true_ratio(load: Callable[[str], Any], before: Path, after: Path) -> float:
    """The median over calls made in turn, of models that are loaded afresh five times."""

    def seconds(model: Any) -> float:
        start = time.perf_counter()
        model(TOKENS)
        return time.perf_counter() - start

    ratios: list[float] = []
    for _ in range(5):
        old, new = load(str(before)), load(str(after))
        ratios += [seconds(new) / seconds(old) for _ in range(40)][10:]
    return median(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets 6/ and 7/, unless it has them")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for layers in (6, 7):
        if not (folder / f"{layers}/encoder.pt2").exists():
            export(layers, folder / str(layers))
    for name, file, load in (
        ("Model.TorchScript", "encoder.pt", torch.jit.load),
        ("Model.AOTInductor", "encoder.pt2", torch._inductor.aoti_load_package),
    ):
        ratio = true_ratio(load, folder / "6" / file, folder / "7" / file)
        print(json.dumps({"name": name, "ratio": ratio}))


if __name__ == "__main__":
    main()
