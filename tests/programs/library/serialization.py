import collections
import io
import json
import pickle
import queue
import statistics

document = '{"a": [1, -0.5, 1e3, 12345678901234567890, null], "\\u00e9\\ud83d\\ude00": {"": "x\\n\\"y"}, "한": NaN}'
value = json.loads(document)
print(ascii(value), json.dumps(value), json.dumps(value, indent=1, sort_keys=True), sep="\n")
print(json.loads(document, object_pairs_hook=len), json.dumps({1: 2, None: 3, 1.5: {4}}, default=list))
for text in ["[1,]", '{"a" 1}', '"a\nb"', '"\\x"', "[1 2]", '"open', "-"]:
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        print(error)
loop = {"items": []}
loop["items"].append(loop)
try:
    json.dumps(loop)
except ValueError as error:
    print(error, error.__notes__)


class Point:
    def __init__(self):
        self.x, self.y = 1, [2.5]


shared = [Point(), -(2**70), "é", b"\xff", bytearray(2), frozenset([1]), collections.OrderedDict(a=None)]
for protocol in range(6):
    data = pickle.dumps((shared, shared, loop), protocol)
    first, second, cycle = pickle.load(io.BufferedReader(io.BytesIO(data)))
    print(len(data), first is second, cycle["items"][0] is cycle, vars(first[0]), first[1:] == shared[1:])
print(pickle.dumps({"a": (1, 300, 70000)}), len(pickle.dumps(dict.fromkeys(range(1000)))))

stream = io.BytesIO()
for item in ["x" * 100_000, list(range(50_000)), 3]:
    pickle.dump(item, stream)
stream.seek(0)
print(len(pickle.load(stream)), sum(pickle.load(stream)), pickle.load(stream), stream.read())

buffers = []
data = pickle.dumps(pickle.PickleBuffer(bytearray(b"abc")), buffer_callback=buffers.append)
print(bytes(pickle.loads(data, buffers=buffers)))
for data in [b"", b"\x80\x04\x8c\x05ab", b"a.", b"\xff", b"h\x05."]:
    try:
        pickle.loads(data)
    except Exception as error:
        print(repr(error))
try:
    pickle.dumps({"key": [lambda: 0]})
except pickle.PicklingError as error:
    print(error.__notes__)

waiting = queue.SimpleQueue()
waiting.put(1)
print(waiting.qsize(), waiting.get(), waiting.empty())
try:
    waiting.get(timeout=0.001)
except queue.Empty:
    print("empty")
print([statistics.NormalDist(1, 2).inv_cdf(chance) for chance in (1e-20, 0.01, 0.6)])
