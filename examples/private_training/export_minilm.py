"""Saves all-MiniLM-L6-v2 as TorchScript, and your texts as its tokens, for fine_tune.cpp."""

import argparse
from pathlib import Path
from typing import Any

import torch
import transformers

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 32
TEST_TEXTS = 1000


class Encoder(torch.nn.Module):  # type: ignore[misc]
    """The model as it is published, with a tensor for a result."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(MODEL, add_pooling_layer=False)

    def forward(self, ids: Any, mask: Any) -> Any:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state


def tokenise(files: list[Path]) -> Any:
    """Gives a module whose buffers are the shuffled data, since C++ can load one."""
    texts = [
        (line, label)
        for label, file in enumerate(files)
        for line in file.read_text(encoding="utf-8-sig").splitlines()
        if line.strip()
    ]
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    ids = tokenizer(
        [line for line, _ in texts],
        padding="max_length",
        truncation=True,
        max_length=TOKENS,
        return_tensors="pt",
    ).input_ids
    labels = torch.tensor([label for _, label in texts])
    order = torch.randperm(len(texts))
    held_out = min(TEST_TEXTS, len(texts) // 5)
    data = torch.nn.Module()
    for prefix, rows in (("test_", order[:held_out]), ("", order[held_out:])):
        data.register_buffer(f"{prefix}ids", ids[rows])
        data.register_buffer(f"{prefix}labels", labels[rows])
    return torch.jit.script(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets encoder.pt, and data.pt if texts are given")
    parser.add_argument("texts", type=Path, nargs="*", help="a file a class, with a text a line")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    if arguments.texts:
        tokenise(arguments.texts).save(str(arguments.folder / "data.pt"))
    ids = torch.randint(1000, 2000, (2, TOKENS))
    ids[0, -1] = 0
    torch.jit.trace(Encoder().eval(), (ids, ids != 0)).save(str(arguments.folder / "encoder.pt"))


if __name__ == "__main__":
    main()
