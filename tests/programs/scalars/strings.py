def show(*sources):
    for source in sources:
        try:
            print(source, "->", ascii(eval(source)))
        except Exception as error:
            print(source, "!!", type(error).__name__, ascii(str(error)))


show(
    r"'a,b,,c'.split(','), ' a  b '.split(), 'a b c'.rsplit(None, 1), 'a\r\nb\x85c'.splitlines(True)",
    "'abcabc'.find('c', 3), 'abc'.rfind(''), 'aaa'.count('a', -2), 'abc'.startswith(('x', 'b'), 1)",
    "'abc'.index('z')",
    "'abc'.find(1)",
    r"'abc'[::-1], 'a\u20acb'[1], 'a\u20acb'[::2].isascii(), 'ab' * 2, 2 * 'ab', list('a\U0001f600')",
    "'abc'[3]",
    "'a' + 1",
    "'-'.join(map(str, range(3))), 'xxaxx'.strip('x'), 'a=b=c'.rpartition('='), 'aaa'.replace('a', 'bc', count=2)",
    "'-'.join(['a', 1])",
    r"'a'.center(4, '*'), '-5'.zfill(4), 'a\tb'.expandtabs(4), 'stra\xdfe x'.title(), '\xdf'.upper()",
    r"'abca'.translate(str.maketrans('ab', 'x\u20ac', 'c'))",
    "'{} {!r:>5} {k[0].real:{w}} {{}}'.format(1, 'a', k=[2], w=3), '{a}'.format_map({'a': 1})",
    "'{} {0}'.format(1)",
    "'{'.format()",
    "'%5s|%-5d|%05.1f|%#x|%c|%r|%%|%*d' % ('a', 2, 2.55, 255, 65, 'b', 3, 1), '%(a)s' % {'a': 1}",
    "'%d' % 'a'",
    "'%s %s' % (1,)",
    "'%s' % (1, 2)",
    r"b'%s %d %a' % (b'a', 1, '\xe9'), b'a b'.split(), b'ab'.title(), b'-'.join([b'a', bytearray(b'b')])",
    "b'abc'.hex(':'), bytes.fromhex('01 ff'), bytes(2), bytes([1, 2]), 97 in b'a', b'a' == bytearray(b'a')",
    "bytes('a')",
    "bytes([256])",
    "b'a' + 'b'",
    "bytearray(b'abc').upper(), bytearray(b'abc')[::2], bytearray(b'a') * 2, bytearray(b'a=b').partition(b'=')",
    r"memoryview(b'abcd')[::-2].tobytes(), memoryview(b'\1\0\xff\xff').cast('h').tolist(), memoryview(b'a') == b'a'",
)
