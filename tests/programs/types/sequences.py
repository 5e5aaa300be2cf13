def show(action):
    try:
        print(repr(action()))
    except BaseException as error:
        print(type(error).__name__, error, getattr(error, "__notes__", ""))



items = list(range(10))
del items[8:1:-3]
items[::2] = "abcd"
items[1:1] = items
show(lambda: (items, items * 0, [1, 2] * 2, (1,) + (2,), items.index("b", -6)))
show(lambda: items.__setitem__(slice(None, None, 2), [1]))
show(lambda: items.__setitem__(slice(1), 1))
show(lambda: items["a"])
show(lambda: [] + ())
show(lambda: [].pop())
show(lambda: [1].index(2))
show(lambda: ([1, 2] < [1, 3], (1, 2) >= (1,), [float("inf")] == [1e999]))
cycle = [1]
cycle.append((cycle,))
print(cycle, hash((1, 2.5)), hash(slice(1, 2)), hash(range(1, 9, 2)))

numbers = [n * 7919 % 211 for n in range(211)]
print(sorted(numbers) == list(range(211)), sorted(numbers, key=lambda n: n % 3, reverse=True)[:5])
print(sorted((n % 5, -n / 2) for n in numbers)[:3], sorted([0.0, -1.5, -0.0, 2.0]), sorted("bca"))
print(sorted(n if n % 2 else n + 0.5 for n in numbers)[-3:])
show(lambda: sorted([1, "a"]))
show(lambda: numbers.sort(key=numbers.append))

huge = range(2**70, 2**71, 2**68)
show(lambda: (list(huge), huge[::-2], 2**70 in huge, list(reversed(huge))[0], len(huge)))
show(lambda: (range(10, 0, -3)[-1], range(0) == range(4, 2), range(9).index(4), slice(-3, None).indices(9)))
show(lambda: range(1, 2, 0))
show(lambda: range())
show(lambda: (list(zip("ab", range(5), "xyz")), list(map(pow, [2, 3], [2, 2])), list(filter(None, [0, 1]))))
show(lambda: (list(enumerate("ab", 5)), list(reversed((1, 2))), iter([1, 2]).__reduce__()))
show(lambda: list(zip("ab", "abc", strict=True)))
show(lambda: (list(reversed(range(9, 0, -4))), list(reversed(range(0))), range(2, 50, 7)[-2]))

nested = []
for _ in range(200_000):
    nested = [nested]
try:
    repr(nested)
except RecursionError:
    print("too deep")
