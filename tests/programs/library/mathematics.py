import math
import random

for source in """
sqrt(2); sqrt(-1); log(0); log(0.0); log(10**400); log(8, 2); log(2, 1); exp(1000); acos(2); atanh(1); sin(inf)
floor(-1.5); ceil(1e20); trunc('a'); floor(nan); fmod(1, 0); remainder(5, 2); frexp(10); ldexp(1, 2000); modf(-2.5)
gamma(0.5); gamma(-1.5); gamma(150.5); gamma(0); lgamma(3.5); pow(0, -1); pow(10, 400); ulp(1); nextafter(1, 0, steps=3)
fsum([0.1] * 10); fsum([1e100, 1, -1e100]); fsum([inf, -inf]); hypot(3, 4, 12); dist((0, 1), (0.3, 2)); prod([2, 2.5])
sumprod([0.1] * 10, [1] * 10); sumprod([1, 2], [3]); factorial(30); comb(60, 30); perm(9, 3); gcd(12, -18); lcm(4, 6, 0)
isqrt(10**40 - 1); isclose(1, 1 + 1e-10); fma(2, 3, 4); factorial(-1)
""".strip().replace("\n", "; ").split("; "):
    try:
        print(source, eval(source, vars(math)))
    except Exception as error:
        print(source, repr(error))

generator = random.Random(1234)
print(generator.random(), generator.getrandbits(100), generator.sample(range(50), 4))
state = generator.getstate()
first = [generator.random() for _ in range(700)][-1]
generator.setstate(state)
print(first, first == [generator.random() for _ in range(700)][-1], random.Random("text").randrange(10**6))
print([math.sumprod([size, 0.5, 1.0, -1.0], [1, 1, 1, size]) for size in (2**63 - 1, 2**63)])
print(math.sumprod([2**63, 1e16, 0.5], [2**53 + 1, -1e16, 2**63]))
