import re
import unicodedata

pattern = re.compile(r"(?P<word>\w+)(?:=(\d+))?", re.IGNORECASE)
found = pattern.search("  größe=12 b", 1)
print(pattern, found, found.groups(), found.groupdict(), found.regs, found.lastindex, found.expand(r"\2:\g<word>"))
print(pattern.findall("a=1 b"), [each.span() for each in re.finditer("x*", "axxb")], pattern.fullmatch("a b"))
print(re.split(r"(,)|;", "a,b;c"), re.sub("x*", "-", "abxd"), re.subn(rb"(.)b", rb"\1\1", bytearray(b"abcb")))
print(re.sub(r"\d", lambda digit: re.sub("1", "€", digit[0]), "a1b2"))
for action in (lambda: pattern.match(b"a"), lambda: found.group(3), lambda: re.sub("a", r"\1", "a")):
    try:
        action()
    except Exception as error:
        print(repr(error))
print(unicodedata.name("é"), unicodedata.lookup("SNOWMAN"), ascii(unicodedata.normalize("NFKD", "ﬁé\ud800")))
