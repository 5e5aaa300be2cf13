"""Text is converted in runs, so what is unusual is tried on either side of each run's end."""

import binascii
import zlib


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except ValueError as error:
        return str(error)


def summarise(label, results):
    print(label, zlib.crc32(ascii(list(results)).encode()))


POSITIONS = [0, 1, 7, 8, 15, 16, 17, 31, 32, 63, 64, 127, 128, 129]
TEXTS = [fill * at + odd + fill * 20 for fill in "aé한" for odd in "'\\\n€😀\ud800" for at in POSITIONS]

for encoding in "utf-8", "utf-16", "utf-16-be", "utf-32", "utf-32-be", "ascii", "latin-1", "cp1252":
    for errors in "strict", "ignore", "replace", "backslashreplace":
        encoded = [outcome(text.encode, encoding, errors) for text in TEXTS]
        whole = [text.encode(encoding, "replace") for text in TEXTS]
        damaged = [data[:-24] + b"\x81\xdc\xdc\x81" + data[-20:] for data in whole]
        summarise(f"{encoding} {errors}", encoded + [outcome(data.decode, encoding, errors) for data in damaged])

summarise("repr", map(repr, TEXTS))
summarise("split", (text.split(odd) for text in TEXTS for odd in "'€"))
summarise("replace", (text.replace(old, new) for text in TEXTS for old in "aé€" for new in "b😀"))
summarise("translate", (text.translate({97: new, 233: 97}) for text in TEXTS for new in (98, 0xE9, None, "한글")))
print("é".replace("é", "e").isascii(), "a€".replace("€", "b") == "ab", "aB1".upper(), "Z".lower(), "".lower())

for length in range(8):
    data = bytes(range(250 - length, 250))
    spelled = binascii.b2a_base64(data)
    print(data.hex(), spelled, binascii.a2b_base64(spelled) == bytes.fromhex(data.hex().upper()) == data)
print([f"{number:x} {number:#012_X}" + " %#06x" % number for number in (0, -255, 2**62, -(2**63))])
