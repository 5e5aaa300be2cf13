import cmath
import csv
import io
import math


def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


row = ["plain", 'say "hi"', "a,b", "two\nlines", "", None, 1.5, "back\\slash é"]
for quoting in range(6):
    for settings in {}, {"escapechar": "\\", "doublequote": False}:
        file = io.StringIO(newline="")
        attempt(lambda: csv.writer(file, quoting=quoting, **settings).writerows([row, []]))
        print(repr(file.getvalue()))
        file.seek(0)
        attempt(lambda: list(csv.reader(file, quoting=quoting, **settings)))
attempt(lambda: list(csv.reader(['"a"b'], strict=True)))
attempt(lambda: list(csv.DictReader(["x\t y", "1\t 2"], dialect="excel-tab", skipinitialspace=True)))
attempt(lambda: csv.reader([], delimiter='"'))

print(cmath.sqrt(complex(-4, -0.0)), cmath.polar(2j), cmath.rect(2, 0), cmath.isclose(cmath.exp(cmath.pi * 1j), -1))
print([f"{function(1 + 2j):.10f}" for function in (cmath.acos, cmath.tanh, cmath.log10)])
for function, argument in (cmath.log, 0), (cmath.exp, 1000), (cmath.atanh, 1), (cmath.sin, cmath.inf):
    attempt(lambda: function(argument))

# The last digits follow from the formulas, and from the C library's real functions.
print(cmath.tan(-1) == math.tan(-1), cmath.tanh(3) == math.tanh(3), cmath.tan(2j).imag == math.tanh(2))
for function in cmath.sqrt, cmath.log, cmath.acos, cmath.acosh, cmath.asin, cmath.asinh, cmath.atan, cmath.atanh:
    print([function(z) for z in (-2.5, 0.3 - 0.9j, -3j, complex(-0.5, -0.0))])
