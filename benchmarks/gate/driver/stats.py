"""Rates with exact bounds, and the Mann-Whitney U test."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

TAIL = 0.025


def _binomial_tail(hits: int, trials: int, chance: float) -> float:
    """The probability of at least this many hits."""
    return sum(
        math.exp(
            math.log(math.comb(trials, k))
            + k * math.log(chance)
            + (trials - k) * math.log1p(-chance)
        )
        for k in range(hits, trials + 1)
    )


def _lower_bound(hits: int, trials: int) -> float:
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        if _binomial_tail(hits, trials, middle) < TAIL:
            low = middle
        else:
            high = middle
    return low


@dataclass(frozen=True)
class Rate:
    hits: int
    trials: int

    @classmethod
    def of(cls, events: Iterable[bool]) -> "Rate":
        seen = list(events)
        return cls(sum(seen), len(seen))

    @property
    def value(self) -> float:
        return self.hits / self.trials

    def bounds(self) -> tuple[float, float]:
        """The two-sided 95% Clopper-Pearson interval."""
        misses = self.trials - self.hits
        return _lower_bound(self.hits, self.trials), 1 - _lower_bound(misses, self.trials)

    def __str__(self) -> str:
        if self.trials == 0:
            return "not run"
        low, high = self.bounds()
        return f"{self.hits}/{self.trials} = {self.value:.1%} ({low:.1%} to {high:.1%})"


def u_test(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-sided p-value by the normal approximation, corrected for ties and continuity."""
    pairs, total = len(first) * len(second), len(first) + len(second)
    u = sum((a > b) + (a == b) / 2 for a in first for b in second)
    ties = sum(count**3 - count for count in Counter([*first, *second]).values())
    variance = pairs / 12 * (total + 1 - ties / (total * (total - 1)))
    if variance == 0:
        return 1.0
    z = (abs(u - pairs / 2) - 0.5) / math.sqrt(variance)
    return min(1.0, 2 * NormalDist().cdf(-z))
