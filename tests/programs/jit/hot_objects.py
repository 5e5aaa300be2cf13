# Inlined calls, removed allocations and constants under watchpoints are invisible to the program.
import sys
import weakref

HOT = 9000


class Point:
    scale = 1

    def __init__(self, x, y=2, *, z=3):
        self.x, self.y, self.z = x, y, z

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y) if isinstance(other, Point) else NotImplemented

    def __getitem__(self, index):
        return (self.x, self.y)[index]

    def __eq__(self, other):
        return self.x == other.x

    def __bool__(self):
        return self.x % 3 != 0

    @property
    def total(self):
        return (self.x + self.y + self.z) * self.scale


class Reflected:
    def __radd__(self, other):
        return Point(-other.x)


def sums(change):
    total = 0
    for i in range(HOT):
        other = Reflected() if i == HOT - 7 else Point(1, z=i)
        if i == HOT - 5:
            change()
        point = Point(i) + other
        total += point.total + point[i & 1] + (point == point) + (1 if point else 0)
    return total


print(sums(lambda: None))
print(sums(lambda: setattr(Point, "scale", 2.5)))
print(sums(lambda: setattr(Point.__init__, "__defaults__", (10,))))
print(sums(lambda: Point.__init__.__kwdefaults__.update(z=-1)))
print(sums(lambda: setattr(Point, "__getitem__", lambda self, index: 7)))


def escapes_late():
    for i in range(HOT):
        point = Point(i)
        pair = (point, point)
        point.x += 1
        if i == HOT - 1:
            return sys._getframe().f_locals["pair"][0] is point, pair[1].x, vars(point)


print(escapes_late())

closed = 0


class Resource:
    def __del__(self):
        global closed
        closed += 1


def finalises_promptly():
    late = 0
    for i in range(HOT):
        holder = [Resource()]
        holder[0] = None
        late += closed != i + 1
    return late


def weakly_held():
    alive = 0
    for _ in range(HOT):
        point = Point(1)
        probe = weakref.ref(point)
        alive += probe() is not None
        del point
        alive += probe() is not None
    return alive


def counts_are_kept(shared):
    before = sys.getrefcount(shared)
    for i in range(HOT):
        point = Point(shared, (shared, i))
        point.x = [shared, point.y][i & 1]
        items = [shared, shared][:: -1 if i & 2 else 1]
        items.pop()
    del point, items
    return sys.getrefcount(shared) - before


print(finalises_promptly(), weakly_held(), counts_are_kept(object()))


def joins():
    text = kept = ""
    for i in range(HOT):
        text += "ab" if i != HOT - 9 else "한"
        if i == HOT - 3:
            kept = text
    return len(text), len(kept), text[-20:]


def mutates_while_iterating():
    items = list(range(HOT))
    seen = 0
    for index, item in enumerate(items):
        seen += item - index + items[-1]
        if index > HOT // 2:
            items.pop()
    return seen, len(items)


print(joins(), mutates_while_iterating())

total = 0
for n in range(HOT):
    total += n if n != HOT - 2 else 0.5
print(total)
