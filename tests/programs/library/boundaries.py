"""Short inputs take other paths than long ones, so these compare each with a plain reference at every length."""

import decimal
import json
import math
import random
import re
from fractions import Fraction

rng = random.Random(7)


def text(alphabet, length):
    return "".join(rng.choices(alphabet, k=length))


def check(name, cases):
    cases = list(cases)
    print(name, len(cases), [case for case in cases if case[0] != case[1]][:1])


def searches():
    # The wide alphabets have characters whose bytes also occur across two others.
    for alphabet in "ab", "aé ", "\u0100\u0001\u0101", "\U00010001\u0100\0":
        for length in [*range(70), 600]:
            whole, part = text(alphabet, length), text(alphabet, rng.choice([1, 2, 3, 9]))
            places = [index for index in range(length) if list(whole[index : index + len(part)]) == list(part)]
            yield (whole.find(part), whole.rfind(part)), (min(places, default=-1), max(places, default=-1))
            yield part.join(whole.split(part)), whole
            yield whole.replace(part, "<€>"), "<€>".join(whole.split(part))
            yield whole.encode().decode(), whole


def widths():
    for length in range(1, 40):
        for place in range(length):
            for odd in "é", "€", "\n", "'":
                whole = "a" * place + odd + "b" * (length - place - 1)
                yield ("x" + whole)[1:].isascii(), odd.isascii()
                yield whole.encode(), b"".join(character.encode() for character in whole)
                yield json.loads(json.dumps(whole)), eval(repr(whole))


def integers():
    edges = [(1 << bits) + step for bits in (0, 62, 63, 64, 127, 128, 192, 600, 900) for step in (-1, 0)]
    numbers = [sign * number for number in edges for sign in (1, -1)]
    with decimal.localcontext(prec=2000):
        for left in numbers:
            for right in numbers:
                first, second = decimal.Decimal(left), decimal.Decimal(right)
                results = left + right, left - right, left * right, left < right
                yield results, (first + second, first - second, first * second, first < second)
                yield (left & right) + (left | right), (left ^ right) + 2 * (left & right)
                yield hash(left * right), hash(first * second)
                if abs(right) > 1:
                    yield (left * right - 1) // right, left - (right > 0)
                    yield (left // right, left % right), divmod(left, right)
            yield [left << count >> count for count in (1, 64, 65, 200)], [left] * 4


def floats():
    for power in range(-20, 20):
        for number in 10.0**power, math.nextafter(10.0**power, 0), 2.5 * 10.0**power:
            for spec in ".0e", ".3e", ".15e", ".17e", ".0f", ".2f", ".18f":
                yield Fraction(format(number, spec)), Fraction(format(decimal.Decimal(number), spec))


def sets():
    for keys in range(64), [*range(8), -1, 64, 1.0, True]:
        left, right = set(), set()
        for _ in range(300):
            key = rng.choice(keys)
            rng.choice([left.add, left.discard, right.add, right.add, right.discard])(key)
            yield key in left, key in list(left)
            yield left <= right, all(each in list(right) for each in left)
            yield sorted(left - right), sorted(each for each in left if each not in list(right))


def repeats():
    for length in [*range(30), 700]:
        whole = text("aaaaab,", length)
        for pattern, find in (r"(.*)b", whole.rfind), (r"(.*?)b", whole.find):
            found = re.match(pattern, whole)
            yield found.end(1) if found else -1, find("b")


for cases in searches, widths, integers, floats, sets, repeats:
    check(cases.__name__, cases())

# A key that is expected next is only taken if it is really there.
for document in '{"a": 1, "b": 2}', '{"a": 1, "bc": 2}', r'{"a": 1, "b\"": 2}', '{"a": 1, "b": 2}':
    print(json.loads(document))
print(b"ab"[:1] is b"ba"[1:], f"{1234567:012,}", f"{-255:#012_b}", f"{2.5:#.0f}")
