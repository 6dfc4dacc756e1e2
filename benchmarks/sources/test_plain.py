"""Half of a team's pytest-benchmark suite, which runs where there is no torch."""

import collections
import json
import random
import re

from edits import slowed

TEXT = " ".join(f"Word{word % 97}" for word in range(2000))


def test_count(benchmark):
    benchmark(slowed, lambda: collections.Counter(word.lower() for word in TEXT.split()))


def test_json(benchmark):
    rows = [{"id": row, "name": f"row {row}", "scores": [0.5, row]} for row in range(200)]
    benchmark(slowed, lambda: json.loads(json.dumps(rows)))


def test_pattern(benchmark):
    benchmark(slowed, re.compile(r"[A-Z]\w+7\b").findall, TEXT)


def test_sort(benchmark):
    numbers = random.Random(1).sample(range(100_000), 10_000)
    benchmark.pedantic(slowed, setup=lambda: ((list(numbers).sort,), {}), rounds=300)
