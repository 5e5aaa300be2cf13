import copy
from collections import OrderedDict

table = OrderedDict.fromkeys("abcde", 0)
table.move_to_end("b")
table.move_to_end("d", last=False)
print(table, list(reversed(table.items())), table.popitem(last=False), table.popitem())
print(table == OrderedDict(reversed(table.items())), table == dict(reversed(table.items())))
print(table | {"z": 1}, {"z": 1} | table, copy.deepcopy(table))

recent = OrderedDict()
for number in range(1000):
    recent[number * 7 % 23] = number
    recent.move_to_end(number * 7 % 23, last=number % 3 != 0)
    if len(recent) > 8:
        recent.popitem(last=False)
print(recent)

try:
    for key in table:
        table.move_to_end(key)
except RuntimeError as error:
    print(error)


class Doubling(OrderedDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value * 2)


print(Doubling(a=1).copy(), Doubling().setdefault("b", 3))
