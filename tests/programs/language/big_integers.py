edges = [sign * (2**bits + offset) for bits in (31, 47, 48, 53, 62, 63, 64, 200) for offset in (-1, 0) for sign in (1, -1)]
check = 0
for a in edges:
    for b in edges:
        quotient, remainder = divmod(a, b)
        assert quotient * b + remainder == a and (a + b) - b == a and (a ^ b) == (a | b) - (a & b)
        check = (check * 31 + a * b + quotient + (a >> 7) + (a << 9) + (a < b) + hash(a / b)) % (10**40 + 121)
print(check)
print([hash(edge) for edge in edges[-8:]])
print(2**53 + 1 == float(2**53 + 1), 2**64 < 1e20, round(10**30 + 5 * 10**9, -10), pow(3, -1, 2**127 - 1))
print(f"{-(2**70):_x} {10**25:,}", int("z" * 20, 36), (2**64).to_bytes(9, "little"), int(1e30))
total = 1
for _ in range(200):
    total = total * 3 + 1
print(total, total.bit_length(), total.bit_count())

# Floats are added with compensation only if the total was within 64 bits until the first of them.
for size in 2**61, 2**62 + 3, 2**63 - 1, 2**63:
    print(sum([size, 0.5, 1, -size]), sum([0.5, 1, -size], size), sum([size, 0, 0.5, 1, -size]))
print(sum([2**61] * 8 + [0.5, 1, -(2**64)]), sum([], True), sum([1, 1e100, 1.0, -1e100], True))
