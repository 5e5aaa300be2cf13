"""A search that has many false starts begins to skip positions, and must still find what matching at each does."""

import random
import re

generator = random.Random(7)
ATOMS = ["a", "b", "c", "é", "한", ".", "[ab]", "[^a]", r"\w", r"\s", "(?i:A)", "(?i:É)"]
TESTS = ["^", "$", r"\b", r"\Z", "(?m:^)", "(?m:$)", "(?<=a)", "(?<!b)", "(?<=ab|.c)", "(?<=^ab)", "(?<=a$)"]
REPEATS = ["", "", "", "", "", "", "?", "{2}", "{2,3}?", "{0,2}", "*+", "{1,9}"]


def sequence(depth):
    return "".join(item(depth) for _ in range(generator.randint(1, 5)))


def item(depth):
    choice = generator.random()
    if choice < 0.1:
        return generator.choice(TESTS)
    if choice < 0.75 or depth == 0:
        return generator.choice(ATOMS) + generator.choice(REPEATS)
    body = "|".join(sequence(depth - 1) for _ in range(generator.randint(1, 3)))
    return generator.choice(["(%s)", "(?:%s)?", "(?:%s){1,2}", "(?:%s){2}?", "(?>%s)", "(?=%s)", "(?!%s)"]) % body


found = 0
for _ in range(200):
    pattern = re.compile(sequence(1))
    for alphabet in "aabbc \n", "abcéÉA", "ab한c":
        subject = "".join(generator.choices(alphabet, k=100)) + generator.choice(["", "\n"])
        expected = None
        for start in reversed(range(len(subject) + 1)):
            if match := pattern.match(subject, start):
                expected = match.span()
            match = pattern.search(subject, start)
            assert (match and match.span()) == expected, (pattern, subject, start)
            found += match is not None
print(found)
