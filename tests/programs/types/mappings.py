def show(action):
    try:
        print(repr(action()))
    except BaseException as error:
        print(type(error).__name__, error, getattr(error, "__notes__", ""))



table = dict([(1, 2)], a=3) | {"b": 4}
show(lambda: (table, table.items(), list(reversed(table.values())), table.popitem(), table.get(9, 0)))
show(lambda: (table.keys() & {1, 5}, table.items() - {("a", 3)}, table.keys() == {1, "a"}, dict.fromkeys("ab")))
show(lambda: dict([1]))
show(lambda: dict(["abc"]))
show(lambda: table[[]])
show(lambda: [table.pop(key) for key in table])


class Fallback(dict):
    def __missing__(self, key):
        return key * 2


show(lambda: (Fallback()[4], Fallback(a=1), type(Fallback.__dict__)({1: 2})))

spread = {n * 37 % 101 for n in range(25)}
print(spread, spread & set(range(50)), spread - set(range(30)), spread ^ {0, 1, 2}, spread | {1000})
print(spread.pop(), spread.pop(), frozenset([8, 0, 16]), hash(frozenset(range(5))), set(), {1} in {frozenset({1})})
show(lambda: ({1} < {1, 2}, {1}.isdisjoint([2]), {1, 2}.issuperset([1]), frozenset({1}) | {2}))
show(lambda: set([[]]))
show(lambda: set().remove((1,)))
show(lambda: [spread.add(-n - 1) for n in spread])


def replace_keys():
    pair = {0: 0}
    for key in pair:
        del pair[key]
        pair[key + 1] = 0


show(replace_keys)
