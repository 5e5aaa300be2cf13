"""A function's `__annotate__` is named for the function, and its code for the enclosing scope."""


class Shape:
    def scale(self, factor: float): ...


annotate = Shape.scale.__annotate__
print(annotate.__qualname__, annotate.__code__.co_qualname)
