def show(action):
    try:
        print(repr(action()))
    except BaseException as error:
        print(type(error).__name__, error, getattr(error, "__notes__", ""))



import abc
import weakref

type Pair[T = int] = tuple[T, T]


def first[T: (int, str), *Ts, **P]():
    return T, Ts, P


T, Ts, P = first()
show(lambda: (list[int], dict[str, T][int], int | None | int, (list[T] | None)[str], [*tuple[int, ...]]))
show(lambda: (Pair[str], Pair.__value__, Pair.__type_params__[0].__default__, T.__constraints__, P.args, *Ts))
show(lambda: (isinstance(1, int | str), int | str == str | int, list[int]("ab"), list[int].append))
show(lambda: isinstance([], list[int]))
show(lambda: list[int][str])
show(lambda: int | 1)
show(lambda: list(t"a{1 + 1!r:>3}" + t"{T}b"))


class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...


@Shape.register
class Square(list):
    pass


show(Shape)
square = Square([1])
reference, proxy = weakref.ref(square, lambda _: print("gone")), weakref.proxy(square)
print(isinstance(square, Shape), issubclass(list, Shape), reference(), proxy + [2], len(proxy))
del square
show(reference)
show(lambda: len(proxy))
show(lambda: iter(int | str))
