import io
import os
import tempfile


def attempt(action, *arguments):
    try:
        print(ascii(action(*arguments)))
    except (OSError, ValueError) as error:
        print(type(error).__name__, error)


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    for encoding in "utf-8", "utf-16":
        with open("text", "w+", encoding=encoding, newline="") as file:
            file.write("caf\xe9\r\n\u20ac\rlast\n" * 3000)
            file.seek(0)
            places = [(file.tell(), file.readline()) for _ in range(4000)]
            print(all(file.seek(place) == place and file.readline() == line for place, line in places[::-97]))
        with open("text", encoding=encoding) as file:
            print(ascii(file.read(7)), len(list(file)), file.newlines, file)
            attempt(file.write, "x")
        attempt(file.read)

    with open("binary", "wb+", buffering=4) as file:
        file.write(b"0123456789\nab")
        file.seek(2)
        print(file.read(2), file.write(b"xy"), file.tell(), file.readline(), file.seek(-1, 2), file.read())
        print(file.truncate(7), file.seek(0), file.read(), file.raw)
    with open("binary", "ab") as file:
        print(file.tell(), file.write(b"!"))

    os.makedirs("a/b")
    os.symlink("a", "link")
    os.utime("binary", (1, 2.5))
    print(os.stat("binary").st_size, os.stat("binary").st_mtime_ns, os.readlink("link"))
    print(sorted((entry.path, entry.is_dir(), entry.is_symlink()) for entry in os.scandir(".")))
    attempt(open, "missing")
    attempt(open, "a")
    attempt(open, "binary", "x")
    attempt(open, "binary", "rw")
    attempt(os.rename, "missing", "other")
    os.chdir("/")

text = io.StringIO("one\r\ntwo", newline=None)
print(text.readlines(), text.seek(9), text.write("!"), ascii(text.getvalue()))
data = io.BytesIO(b"one\ntwo")
print(data.readline(), data.seek(9), data.write(b"!"), data.getvalue())
print(io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"a\r\nb")), "ascii").readlines())
duplex = io.TextIOWrapper(io.BufferedRWPair(io.BytesIO(b"one\ntwo\n"), io.BytesIO()), "ascii")
print([duplex.readline(), duplex.write("reply"), duplex.readline()])
