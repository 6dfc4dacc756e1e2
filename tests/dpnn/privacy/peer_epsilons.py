"""Prints peer_epsilons.txt. It needs Google's dp-accounting."""

import math
import random
from importlib.metadata import version

from dp_accounting import GaussianDpEvent, PoissonSampledDpEvent
from dp_accounting.pld import PLDAccountant

dice = random.Random(0)


def between(low: float, high: float) -> float:
    return float(f"{math.exp(dice.uniform(math.log(low), math.log(high))):.3g}")


peer = version("dp-accounting")
print(f"# sample rate, noise multiplier, steps, delta, epsilon by dp-accounting {peer}")
for _ in range(50):
    rate, noise, delta = between(3e-4, 0.3), between(0.5, 6), between(1e-9, 1e-4)
    steps = round(between(1, min(1e5, 200 / rate)))
    accountant = PLDAccountant()
    accountant.compose(PoissonSampledDpEvent(rate, GaussianDpEvent(noise)), steps)
    print(rate, noise, steps, delta, f"{accountant.get_epsilon(delta):.6g}")
