def show(action):
    try:
        print(repr(action()))
    except BaseException as error:
        print(type(error).__name__, error, getattr(error, "__notes__", ""))



class Meta(type):
    def __new__(cls, name, bases, namespace, **options):
        return super().__new__(cls, name, bases, namespace, **options)


class Named:
    def __set_name__(self, owner, name):
        print("named", owner.__name__, name)


class Base(metaclass=Meta):
    __slots__ = ("__hidden", "x")
    field = Named()

    def __init_subclass__(cls, tag=None):
        print("subclassed", cls.__name__, tag)

    @property
    def twice(self):
        "Doubles x."
        return self.x * 2


class Left(Base, tag=1):
    size: int

    def __eq__(self, other):
        return True


class Right(Base):
    @classmethod
    def make(cls):
        return cls.__name__


class Both(Left, Right):
    @classmethod
    def make(cls):
        return super().make() + "!"


print(Both.__mro__, Both.make(), Left.__hash__, Left.__annotations__, Base.twice.__doc__, Base._Base__hidden)
show(lambda: Both().twice)
show(lambda: Base(1))
show(lambda: type("Bad", (Base, Left), {}))
show(lambda: type("Bad", (list, dict), {}))
show(lambda: type("Bad", (bool,), {}))
show(lambda: type("Bad", (int,), {"__slots__": ["a"]}))
show(lambda: object.__new__(list))
show(lambda: super(Left, Right()))
instance = Right()
instance.x = instance.y = 2
instance.__class__ = Both
show(lambda: (instance.make(), instance.__getstate__(), vars(instance)))
show(lambda: setattr(instance, "__class__", Named))
Both.__bases__ = (Right,)
print(Both.__mro__, Right.__subclasses__(), Left.__subclasses__())
print(list.append, list.__len__, len, dict.fromkeys.__qualname__, [].append.__self__, type(Both.make))
show(lambda: object.__setattr__(str, "extra", 1))
