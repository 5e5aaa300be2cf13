import bisect
import collections
import contextvars
import functools
import heapq
import itertools
import operator

names = {**vars(itertools), **vars(collections), **vars(functools), **vars(heapq), "operator": operator}
for source in """
islice(count(2, 3), 1, 8, 3); islice(cycle('ab'), 5); repeat(1, 2); accumulate([1, 2, 3], initial=5); chain('ab', [1])
compress('abc', [1, 0, 1]); dropwhile(bool, [1, 0, 1]); takewhile(bool, [1, 0, 1]); filterfalse(None, [0, 1])
starmap(pow, [(2, 3)]); batched('abcde', 2); pairwise('abc'); zip_longest('ab', 'c'); map(list, tee('ab'))
((key, list(run)) for key, run in groupby('aabca')); product('ab', repeat=2); permutations(range(4), 2)
combinations('abcd', 3); combinations_with_replacement('ab', 3); islice('a', -1); batched('abc', 2, strict=True)
deque('abcd', 3) * 2; reversed(deque('ab')); Counter('hello').most_common(); nsmallest(3, [5, 1, 4, 2, 3])
sorted('bca', key=cmp_to_key(lambda a, b: (a < b) - (a > b))); [reduce(operator.mul, range(1, 6))]
partial(divmod, Placeholder, 4)(9); operator.itemgetter(2, 0)('abc'); operator.attrgetter('real.imag', 'real')(3)
""".strip().replace("\n", "; ").split("; "):
    try:
        print(source, list(eval(source, names)))
    except Exception as error:
        print(source, repr(error))

queue = collections.deque(range(5))
queue.rotate(2)
queue.insert(1, "x")
del queue[-1]
print(queue, queue.index("x"), queue.popleft(), queue == collections.deque(queue))
groups = collections.defaultdict(list, a=[0])
groups["b"].append(1)
print(groups, groups | {"c": 2}, collections.namedtuple("Point", "x y")(1, 2).y)

heap = [5, 3, 8, 1, 9, 2]
heapq.heapify(heap)
heapq.heappush(heap, 0)
print(heapq.heappop(heap), heap, bisect.bisect([1, 2, 2, 3], 2), bisect.bisect_left("abbc", "b"))

square = functools.lru_cache(2)(lambda number: print("computing", number) or number**2)
print([square(number) for number in (1, 2, 1, 3, 2, 3)], square.cache_info())

variable = contextvars.ContextVar("variable", default=0)
with variable.set(1):
    context = contextvars.copy_context()
    context.run(variable.set, 2)
    print(variable.get(), context[variable])
print(variable.get())
