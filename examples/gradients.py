"""Smooths noisy gradients, as momentum and Adam do, on the way to the bottom of a narrow valley."""

import numpy as np

from ewa_frames import RunningAverage

CURVATURE = np.array([1.0, 100.0])


def plain():
    return lambda gradient: 0.018 * gradient


def momentum():
    velocity = RunningAverage(0.9)
    return lambda gradient: 0.018 * velocity.update(gradient)


def adam():
    first, second = RunningAverage(0.9), RunningAverage(0.999)
    return lambda g: 0.05 * first.update(g) / (np.sqrt(second.update(g**2)) + 1e-8)


for optimiser in (plain, momentum, adam):
    random, step, point, losses = np.random.default_rng(0), optimiser(), np.array([4.0, 1.0]), []
    for _ in range(600):
        point = point - step(CURVATURE * point + random.normal(0, 2, 2))
        losses.append(CURVATURE @ point**2 / 2)
    print(
        f"{optimiser.__name__:>8}: mean loss over the last 200 steps {np.mean(losses[-200:]):.3f}"
    )
