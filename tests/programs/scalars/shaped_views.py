import struct


def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


data = bytearray(range(24))
cube = memoryview(data).cast("B", (2, 3, 4))
print(cube.shape, cube.strides, cube.ndim, cube.c_contiguous, cube.f_contiguous, len(cube))
print(cube.tolist(), cube[1, 2, 3], cube[-1, 0, -1])
cube[0, 1, 2] = 99
print(data[6], cube.tobytes("F").hex(), cube[::-1].tolist())
attempt(lambda: cube[0])
attempt(lambda: cube[2, 0, 0])
attempt(lambda: cube[0, 0, 0, 0])
attempt(lambda: cube.cast("B", (4, 6)))
attempt(lambda: memoryview(data).cast("i", (5,)))

scalar = memoryview(struct.pack("d", 1.5)).cast("d", ())
print(scalar.ndim, scalar[()], scalar.tolist())
attempt(lambda: len(scalar))

halves = memoryview(bytearray(6)).cast("e")
halves[0], halves[1], halves[2] = 0.1, -2, 65504
print(halves.tolist(), halves == memoryview(struct.pack("3d", *halves)).cast("d"))
