"""Products that outgrow a word and are masked or reduced at once."""

MASK = 2**64 - 1
FACTOR = 0x9E3779B97F4A7C15


def scramble(state, salt, shift):
    wide = (state * FACTOR + salt) & MASK
    narrow = ((state ^ salt) * 0x85EBCA6B - (salt << shift)) & 0xFFFFFFFF
    return wide, narrow, (state * state) % 2**64, (narrow * narrow + shift) % 4294967311, wide & 255


state = total = 1
for count in range(6000):
    state, *rest = scramble(state, count, count % 64)
    total ^= sum(rest)
print(state, total)

for arguments in [(-3, -(2**70), 63), (2**200 + 1, True, 0), (2**63, 2**127, 64), (5, 1, -1), (1.5, 1, 1)]:
    try:
        print(scramble(*arguments))
    except (TypeError, ValueError) as error:
        print(error)
MASK = -256
print(scramble(state, 1, 1))


def power(base, exponent, modulus):
    result = 1
    for _ in range(exponent):
        result = result * base % modulus
    return result


print(power(2**40 + 3, 6000, 2**61 - 1), power(-(2**62), 9, 2**63 - 25), power(2**62, 9, -(10**18)), power(3, 90, 2**89))
