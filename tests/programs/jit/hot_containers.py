"""Dicts, strings and iterators in compiled loops, which then meet what they did not expect."""

from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

HOT = 6000


def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def heat(function, *args):
    for _ in range(HOT):
        result = function(*args)
    return result


def walk(mapping, change=None):
    seen = []
    for key, value in mapping.items():
        seen.append((key, value))
        if change:
            change(mapping, key)
    return seen, [key for key in mapping], [value for value in mapping.values()]


holed = dict.fromkeys("abcdef", 1)
del holed["a"], holed["d"], holed["f"]
print(heat(walk, {"x": 1, "y": 2}), heat(walk, holed), walk({}), walk(OrderedDict(a=1)))
print(attempt(walk, {1: 1, 2: 2}, lambda mapping, key: mapping.update({key + 10: 0})))
print(attempt(walk, {1: 1}, lambda mapping, key: mapping.setdefault(key + 10, mapping.pop(key))))


def field(record):
    return record["name"], record.get("size", -1), "size" in record


class Twin(str):
    def __hash__(self):
        return hash("name")

    def __eq__(self, other):
        return other == "name"


print(heat(field, {"name": 1, "size": 2}), field({"size": 3, "name": 4}), field({"".join("name"): 5}))
print(field({Twin("other"): 6}), attempt(field, {}), field(defaultdict(int)), field(Counter()))


def count(keys, table):
    for key in keys:
        table[key] += 1
    return table


Point = namedtuple("Point", "x y")
print(count([(1, 2), (1, (2, "a")), Point(1, 2)] * HOT, defaultdict(int)), count([1, 1.0, True], Counter()))
print(attempt(count, [([],)], {}), heat(lambda a: {"k": a, "j": [], "i": {}}, 1), heat(lambda: {"k": 1, "j": 2} | {}))


def rebind(namespace, value):
    namespace["rebound"] = value
    return rebound


rebound = 0
print(heat(rebind, {}, 1), heat(rebind, globals(), 2), rebind(globals(), 3))


def pairs(first, second):
    return [(index, a, b) for index, (a, b) in enumerate(zip(first, second), 1)], [a * b for a, b in zip(first, second)]


twice = iter([1, 2, 3, 4, 5])
print(heat(pairs, [1, 2, 3], [4, 5]), pairs((1,), range(9)), pairs("ab", [2, 1]), pairs(twice, twice), list(twice))
print(heat(lambda text: [(i, c) for i, c in enumerate(text)], "ab"), heat(lambda d: list(enumerate(d.items())), {1: 2}))


def classify(text):
    kinds = ""
    for index in range(len(text)):
        character = text[index]
        kinds += "v" if character in "aeiou" else "s" if character in (" ", "\t") else "x" if character == "x" else "?"
    return kinds


print(heat(classify, "a x\tq"), heat(classify, "aé€😀x"), classify(["", "ae", "xx"]), attempt(classify, [1]))


def keyword(word):
    return word == "return", word != "eightchr", word in ("if", "else"), word == "", word in (1, 2)


for word in ("return", "returns", "retur", "eightchr", "éightchr", "", "else", None, 2, 2.0, Twin("if")):
    print(heat(keyword, "name") and keyword(word))


def order(left, right):
    return left == right, left != right, attempt(lambda: left < right), left is right


nan = float("nan")
print(heat(order, "a", None), heat(order, (1, "a"), (1, "b")), order((nan,), (nan,)), order(nan, nan), order(True, 1))


def ends(queue):
    queue[0] = queue[-1]
    return queue[0], 3 in queue


def swap(point):
    x, y = point
    return Point(y, x), point[0], divmod(x, y), chr(x + 97)


print(heat(ends, deque([1, 2])), attempt(ends, deque()), heat(swap, Point(7, 2)), swap((900, -1)), attempt(swap, [1, 0]))


def backwards(items, data):
    seen = [item for item in reversed(items)], [byte for byte in data], items[1:], tuple(items)[-2:]
    for item in reversed(items):
        if item == "shrink":
            del items[:]
    return seen, id(items) == id(items)


print(heat(backwards, [1, 2, 3], b"\x00\xff"), backwards([1, 2, "shrink"], bytearray(b"a")), backwards((), b""))
