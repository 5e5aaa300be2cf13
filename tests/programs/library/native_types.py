import array
import collections
import datetime
import functools
import io
import operator
import re
import types


class Point:
    x = 3
    across = functools.cached_property(operator.attrgetter("x"))


print(Point().across)
for value in functools.partial(len), array.array("i"), io.StringIO(), re.compile("a"), collections.deque():
    print(value.__module__)
for value in datetime.date.min, collections.OrderedDict(), types.SimpleNamespace(), []:
    print(hasattr(value, "__module__"))

match = re.match("(a)(b)?", "ac")
print(match[1])
for use in iter, list, reversed, lambda match: None in match:
    try:
        use(match)
    except TypeError as error:
        print(error)

print(b"a-b".partition(bytearray(b"-")), bytearray(b"a-b").rpartition(b"-"), b"ab".partition(bytearray(b"-")))


class Span(datetime.timedelta):
    def __rmod__(self, other):
        return "rest", super().__rmod__(other)


week, days = datetime.timedelta(7), Span(2)
print(week % days, days.__rtruediv__(week), days.__rfloordiv__(week), days.__rdivmod__(week), days.__rtruediv__(1))
