def show(*sources):
    for source in sources:
        try:
            print(source, "->", ascii(eval(source)))
        except Exception as error:
            print(source, "!!", type(error).__name__, ascii(str(error)))


show(
    r"'\xe9\u20ac'.encode(), b'\xc3\xa9'.decode(), str(b'\xe9', 'latin-1'), '\u20ac'.encode('cp1252')",
    r"'a\xe9\xe8'.encode('ascii')",
    r"b'a\xe2\x82'.decode()",
    r"b'\xff'.decode()",
    r"['a\u20ac'.encode('ascii', name) for name in ('ignore', 'replace', 'xmlcharrefreplace', 'backslashreplace')]",
    r"[b'a\xff'.decode('utf-8', name) for name in ('ignore', 'replace', 'surrogateescape', 'backslashreplace')]",
    r"'\ud800'.encode('utf-8', 'surrogatepass'), b'\0\xd8'.decode('utf-16-le', 'surrogatepass')",
    r"'a\U0001f600'.encode('utf-16'), b'\0\0\xfe\xff\0\0\0a'.decode('utf-32')",
    r"b'\0\xd8a\0'.decode('utf-16')",
    r"'\n\u20ac'.encode('unicode_escape'), br'\x41\101\u20ac'.decode('unicode_escape')",
    r"'1 + \u20ac\U0001f600x'.encode('utf-7'), b'+IKw-x+-'.decode('utf-7')",
    r"b'\x81'.decode('cp1252')",
    "'a'.encode('nothing')",
    "'a'.encode('rot13')",
)
