# The attributes of the SyntaxError that compile() raises.
for source in ["1 +", "x = (1,\n2", "if x:\npass", "é = 'a\n", "a\r\nb c\r\n", "return", "def f(a, a): pass", "\tx\n",
               "x = 1\nnonlocal x", "f(a=1, a=2)\n", "1 = 2", "print 'a'", "x = 0777", "a = '''b\nc"]:
    for mode in ("exec", "eval", "single"):
        try:
            compile(source, "<source>", mode)
        except SyntaxError as error:
            print(mode, type(error).__name__, error, error.offset, error.end_lineno, error.end_offset,
                  error.text and error.text.rstrip("\n"))
