import array
import binascii
import hashlib
import pickle
import struct

for layout, *values in [
    ("bhiq", -1, 2, -3, 4),
    (">HxL3s4p?", 1, 2, b"abcd", b"z", 5),
    ("<efd", 0.1, 0.1, 0.1),
    ("B", 256),
    ("<e", 1e6),
    ("2i", 1),
    ("z",),
]:
    try:
        packed = struct.pack(layout, *values)
        print(packed.hex(), struct.unpack(layout, packed))
    except Exception as error:
        print(repr(error))
print(list(struct.iter_unpack("<h", b"\1\0\2\0")), struct.unpack_from("B", b"abc", -1))

numbers = array.array("h", range(6))
numbers[1:3] = array.array("h", [-9])
del numbers[::3]
numbers.append(7)
print(numbers, numbers[::-1] * 2, numbers.tobytes(), pickle.loads(pickle.dumps(numbers)), array.array("w", "é"))
with memoryview(numbers):
    for action in (numbers.pop, lambda: numbers.append(1 << 15), lambda: numbers[9]):
        try:
            action()
        except Exception as error:
            print(repr(error))

data = b"caf\xc3\xa9 = \n"
for codec in ("base64", "hex", "qp", "uu"):
    encoded = getattr(binascii, "b2a_" + codec)(data)
    print(encoded, getattr(binascii, "a2b_" + codec)(encoded) == data)
print(binascii.crc32(data), binascii.crc_hqx(data, 0), hashlib.shake_128(data).hexdigest(4))
for name in ("md5", "sha1", "sha256", "sha512", "sha3_256", "blake2b", "blake2s"):
    print(name, hashlib.new(name, data).copy().hexdigest()[:16])
