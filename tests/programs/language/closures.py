def counter():
    count = 0

    def bump(step=1):
        nonlocal count
        count += step
        return count

    def forget():
        nonlocal count
        del count

    return bump, forget


bump, forget = counter()
print(bump(), bump(5), bump.__closure__[0].cell_contents)
bump.__closure__[0].cell_contents = 2**62
print(bump(2**62), bump(0.5))
forget()
try:
    bump()
except NameError as error:
    print(error)


def scopes(x):
    class Inner:
        x = "class"
        seen = [x for _ in range(1)]

        def method(self):
            return x, __class__.__name__

    late = [lambda: i for i in range(3)]
    total = [y := i + x for i in range(3)]
    return Inner.seen, Inner().method(), [f() for f in late], total, y, sorted(locals())


print(scopes(10))
