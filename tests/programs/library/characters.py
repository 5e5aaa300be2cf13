import codecs
import io
import unicodedata

for database in [unicodedata, unicodedata.ucd_3_2_0]:
    for character in "é½(א각\U0001fae9":
        print(
            database.name(character, None),
            database.category(character),
            database.bidirectional(character),
            database.mirrored(character),
            database.numeric(character, None),
            database.decomposition(character),
            sep="|",
        )
for name in ["line feed", "TAMIL SYLLABLE SAI", "cjk unified ideograph-4e00", "TANGUT IDEOGRAPH-17000", "LATINSMALLLETTERA"]:
    try:
        print(ascii(unicodedata.lookup(name)))
    except KeyError as error:
        print(error)
print([ascii(unicodedata.normalize(form, "e\u0323\u0301 ﬁ 각 \ud800")) for form in ["NFC", "NFD", "NFKC", "NFKD"]])
print("bücher.한국".encode("idna"), ascii("\N{BYTE ORDER MARK}"))

TEXT = "a~한똠漢か゚é\U00020000"
for encoding in ["cp949", "euc_kr", "johab", "gb18030", "hz", "big5hkscs", "shift_jis_2004", "iso2022_jp_2", "iso2022_kr"]:
    data = TEXT.encode(encoding, "replace")
    pieces = codecs.iterdecode((bytes([byte]) for byte in data), encoding)
    print(encoding, data, ascii("".join(pieces)), b"".join(codecs.iterencode(TEXT, encoding, "replace")) == data)
print(ascii(list(io.TextIOWrapper(io.BytesIO("첫째\r\n둘째".encode("cp949")), "cp949"))))
for action in [lambda: b"a\xc7".decode("cp949"), lambda: b"\xff\xffa".decode("euc_kr"), lambda: "\u0e01".encode("gbk")]:
    try:
        action()
    except UnicodeError as error:
        print(error)
