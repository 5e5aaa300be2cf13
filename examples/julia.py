"""Draws a Julia set in the terminal. The inner loop compiles to unboxed complex arithmetic."""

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
    draw(78, 24, complex(-0.62772, -0.42193))
