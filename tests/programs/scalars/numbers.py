def show(*sources):
    for source in sources:
        try:
            print(source, "->", ascii(eval(source)))
        except Exception as error:
            print(source, "!!", type(error).__name__, ascii(str(error)))


show(
    "int(' -1_0 '), int('ff', 16), int(b'0b11', 0), int(-2.9), int(1e20), int(True)",
    "int('x')",
    "int(None)",
    "int(1, 2)",
    "int('1' * 5000)",
    "(255).to_bytes(2, 'little'), int.from_bytes([255, 1], signed=True), (-5).bit_length(), (7).bit_count()",
    "round(25, -1), round(2.5), round(2.675, 2), pow(3, -1, 7), ~5, abs(-2**63), -(-2**63)",
    "True & False, True | 0, True ^ True, True + True, True.real",
    "format(1234567, ',d'), format(255, '#06x'), format(1.5, '>8.2f'), format(1 + 2j, '.1f'), format(True)",
    "format(1, 's')",
    "float(' 1e3 '), float('-inf'), (0.75).as_integer_ratio(), (1.5).hex(), float.fromhex('0x1p-2')",
    "float([])",
    "2**53 + 1 > float(2**53), 1.0 == 1, hash(1.0) == hash(1) == hash(1 + 0j)",
    "complex('1+2j') * 2, 1 / 1j, complex(real=1, imag=-0.0), (3 + 4j).conjugate(), abs(3 + 4j), 1j**2",
    "1j < 2j",
    "complex([])",
    "type('I', (int,), {})(2**70) + 1, type('F', (float,), {})('1.5').real",
)
