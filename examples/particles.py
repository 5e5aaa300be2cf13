"""Bounces particles in a box. The JIT inlines the operators, and most vectors are never allocated."""

import random
import time
from dataclasses import dataclass


@dataclass
class Vector:
    x: float
    y: float

    def __add__(self, other: Vector) -> Vector:
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, factor: float) -> Vector:
        return Vector(self.x * factor, self.y * factor)


@dataclass
class Particle:
    position: Vector
    velocity: Vector

    def advance(self, seconds: float) -> None:
        self.position = self.position + self.velocity * seconds
        if not 0 <= self.position.x <= 1:
            self.velocity.x = -self.velocity.x
        if not 0 <= self.position.y <= 1:
            self.velocity.y = -self.velocity.y


def main() -> None:
    random.seed(1)
    particles = [Particle(Vector(0.5, 0.5), Vector(random.random(), random.random())) for _ in range(1000)]
    start = time.perf_counter()
    for _ in range(5000):
        for particle in particles:
            particle.advance(0.01)
    print(f"{particles[0].position} after 5,000,000 moves, in {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
