"""Draws a Julia set in the terminal, or at a given width and height. The inner loop needs no complex objects."""

import sys

SHADES = " .:-=+*#%@"
LIMIT = 300


def escape_time(z: complex, c: complex) -> int:
    steps = 0
    while steps < LIMIT and abs(z) < 2:
        z = z * z + c
        steps += 1
    return steps


def draw(width: int, height: int, c: complex) -> None:
    for row in range(height):
        points = (complex(3.2 * column / width - 1.6, 2.0 * row / height - 1.0) for column in range(width))
        print("".join(SHADES[escape_time(z, c) * (len(SHADES) - 1) // LIMIT] for z in points).rstrip())


if __name__ == "__main__":
    width, height = map(int, sys.argv[1:] or (78, 24))
    draw(width, height, complex(-0.62772, -0.42193))
