class Lazy:
    def __set_name__(self, owner, name):
        self.name = name

    def __get__(self, instance, owner=None):
        return f"{self.name} of {owner.__name__}" if instance is not None else "unbound"


class Base:
    lazy = Lazy()

    @property
    def broken(self):
        raise AttributeError("inner")

    @classmethod
    def make(cls):
        return cls.__name__

    def __getattr__(self, name):
        return f"fallback {name}"


class Derived(Base):
    __slots__ = ("slot",)

    @classmethod
    def make(cls):
        return super().make() + "!"


def look(instance):
    return [instance.lazy for _ in range(50)][-1]


item = Derived()
print(Derived.lazy, look(item), item.broken, item.slot, item.make())
item.lazy = "shadow"
print(look(item))
Lazy.__set__ = lambda self, instance, value: print("set", value)
item.lazy = 1
print(look(item))
del Lazy.__get__
print(look(item))
item.slot = 3
print(Derived.slot.__get__(item), vars(item))
