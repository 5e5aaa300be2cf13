import _pydecimal
import decimal
import random
from decimal import Decimal
from fractions import Fraction

print(Decimal("1.10") + Decimal("2.205"), Decimal(1) / 7, Decimal("2.50") ** 3, Decimal(2).sqrt(), Decimal(0.1))
print(Decimal(1).exp(), Decimal(2).ln(), Decimal("0.02") ** Decimal("0.5"), pow(Decimal(7), 100, 13))
print(f"{Decimal('-1234567.895'):,.2f} {Decimal('0.5'):.0%} {Decimal(12):0=+8,} {Decimal('1e-7')} {Decimal('NaN3'):>6}")
print(hash(Decimal("1.5")) == hash(1.5), Decimal("0.25") == Fraction(1, 4), round(Decimal("2.5")), Decimal(" 1_0 "))
with decimal.localcontext(prec=decimal.MAX_PREC):
    print(Decimal(1) / 1024, Decimal(144).sqrt())
for action in [lambda: Decimal(1) / 0, lambda: Decimal("x"), lambda: Decimal(10) ** 10**7, lambda: Decimal("NaN") < 1]:
    try:
        action()
    except decimal.DecimalException as error:
        print(repr(error))


def outcome(module, settings, operation, operands):
    context = module.Context(traps=[], **settings)
    result = getattr(context, operation)(*map(module.Decimal, operands))
    return str(result), sorted(signal.__name__ for signal, is_set in context.flags.items() if is_set)


chance = random.Random(1)
roundings = sorted(name for name in dir(decimal) if name.startswith("ROUND_"))
operations = dict.fromkeys(["add", "multiply", "divide", "remainder_near", "quantize", "next_toward", "max_mag"], 2)
operations |= dict.fromkeys(["sqrt", "exp", "ln", "log10", "normalize"], 1)
agreed = 0
for _ in range(600):
    settings = {"prec": chance.choice([1, 7, 19, 40]), "rounding": chance.choice(roundings), "Emax": 60, "Emin": -60}
    operation = chance.choice(list(operations))
    operands = [
        f"{chance.choice('++-')}{chance.randrange(10 ** chance.choice([1, 5, 20, 45]))}e{chance.randint(-50, 20)}"
        for _ in range(operations[operation])
    ]
    agreed += outcome(decimal, settings, operation, operands) == outcome(_pydecimal, settings, operation, operands)
print(agreed)
