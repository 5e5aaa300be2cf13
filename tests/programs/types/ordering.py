import heapq

print(sorted(["abcdefghb", "a\0", "", "abcdefgha", "a", "\xff", "abcdefgh"]))
print(sorted([(1, "b"), (0, "z"), (1, "a"), (1,), (-1, None)]))
print(sorted([(0.0, 2), (-0.0, 1), (-1.5, 3)]), sorted([(1, 2), (True, 1), (1.0, 0), ()]))
print(sorted([("b", 1), ("a", 2), ("b", 0), ("a", 1)], key=lambda pair: pair[:1], reverse=True))
try:
    sorted([(1, None), (0, 0), (1, 2)])
except TypeError as error:
    print(error)

nan = float("nan")
print((1, nan) == (1, nan), (1, nan) < (1, float("nan")), (0.0,) == (-0.0,), (1, 2) < (1, 2, 0), (1, "a") >= (1.0, "a"))
print([nan, 1] == [nan, 1], [1, 2, 3] < [1, 2, 4], [(1, 2), (1.0, 3)].index((1, 3)), [1, 2, 1].index(1, 1))

heap = [(3, "c"), (1, "b"), (1.0, "a"), (2, "z"), (0.5, "y")]
heapq.heapify(heap)
print(heap[:], [heapq.heappop(heap) for _ in range(5)])


class Agreeable:
    def __eq__(self, other):
        return True


class Plain:
    pass


plain = Plain()
VALUES = [None, True, 1, 1.0, 0.0, -0.0, "1", b"1", plain, Plain(), Plain, Agreeable(), (1,), ((1.0,),), ((1,),), (plain,)]
for value in VALUES:
    print(*(f"{value == other:d}{(value,) == (other,):d}{value in [other]:d}" for other in VALUES))

for items in list(range(40)), [*range(39), "last"]:
    copies = [items[3:], items.copy(), items + items, items * 2]
    items[5:30] = items[10:]
    print([len(copy) for copy in copies], [copy[-1] for copy in copies], items)
