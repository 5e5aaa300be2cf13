# Arithmetic that was compiled for small ints and ordinary floats stays right at every edge.
import math

HOT = 6000
INTS = [0, 1, -1, 2, -7, 63, 64, 2**31, 2**53 + 1, 2**62 - 1, 2**62, -(2**62), 2**63 - 1, -(2**63), 2**64, True]
FLOATS = [0.0, -0.0, 1.5, -2.5, 1e-320, 1e-50, 1e308, 2.0**53, math.inf, -math.inf, math.nan]
EXPRESSIONS = [
    "a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a & b", "a | b", "a ^ b", "a >> b", "a << b % 70",
    "a ** (b % 5)", "a < b", "a == b", "a >= b", "-a", "~(a + 0)", "abs(a)", "min(a, b)", "max(a, b)", "int(a)", "float(a)",
    "not a", "(a + b) * (a - b)", "a * a // 3 % 7", "math.sqrt(a)", "math.floor(a)", "math.log(a)", "math.exp(a % 999)",
    "1 if a > b else 2.5", "complex(a, b) * complex(b, a)", "abs(complex(a, b))", "len(range(a % 99, b % 50, b % 7 - 3))",
]


def outcome(function, a, b):
    try:
        return repr(function(a, b))
    except (ArithmeticError, TypeError, ValueError) as error:
        return type(error).__name__


def define(expression):
    return eval(f"lambda a, b: {expression}")


for expression in EXPRESSIONS:
    edges = [(a, b) for a in INTS + FLOATS for b in INTS + FLOATS]
    # A fresh function for each few pairs is never hot, so it gives the interpreter's answers.
    expected = [outcome(define(expression), a, b) for a, b in edges[::7]]
    for warm_a, warm_b in ((3, 5), (1.5, 2.5), (3, 2.5), (2**62 + 5, 3)):
        hot = define(expression)
        for _ in range(HOT):
            outcome(hot, warm_a, warm_b)
        assert [outcome(hot, a, b) for a, b in edges[::7]] == expected, (expression, warm_a, warm_b)
    print(expression, sum(map(len, expected)))


def keeps_nan_identity(count):
    found = 0
    for i in range(count):
        x = (math.inf if i > count - 500 else 1.0) * 0.0
        items = [x]
        found += x in items
    return found


print(keeps_nan_identity(HOT))


def hashes(count):
    state, digest, table = 14695981039346656037, 0, bytearray(256)
    for i in range(count):
        state = ((state ^ i) * 1099511628211 + (state << 61) - (-state >> 3)) & (2**64 - 1)
        digest = (digest - state * state) % (2**89 - 1)
        table[state & 255] = table[-1 - (i & 255)] ^ (state >> 56)
    return state, digest, sum(table)


print(hashes(HOT))
for value in (0.0, 0.5, 1.5, 2.5, 0.125, 0.375, 2.675, 1e-30, 5e-324, 0.999999, 123456789.987654321, 2.0**52 - 0.5, 1e22):
    print(*(f"{value:.{places}f}" for places in (0, 1, 2, 5, 18)))
