data = bytearray(b"abcdef")
data[1:3] = b"XYZ"
del data[::3]
data.extend(data)
data.extend(range(2))
print(data, data.pop(), len(data))

with memoryview(data) as view:
    view[0] = 33
    view[1:3] = view[0:2]
    try:
        data.append(0)
    except BufferError as error:
        print(error)
data.append(0)
print(data)
try:
    view[0]
except ValueError as error:
    print(error)


class Exporter:
    def __buffer__(self, flags):
        return memoryview(b"exported")

    def __release_buffer__(self, view):
        print("released", view.tobytes())


print(bytes(Exporter()))

queue = bytearray(range(20))
while len(queue) > 6:
    del queue[:3], queue[0], queue[:2]
    print(queue.hex(), memoryview(queue)[0])
    queue.append(len(queue))
