import io
import tempfile

data = bytes(range(256)) * 4000
with tempfile.NamedTemporaryFile() as writer:
    writer.write(data)
    writer.flush()
    with open(writer.name, "rb") as reader, open(writer.name, "rb", buffering=0) as raw:
        start, middle = reader.read(3), reader.read(500_000)
        writer.write(b"grown")
        writer.flush()
        print(reader.tell(), start + middle + reader.read() == data + b"grown" == raw.read(), reader.read(1 << 20))
        reader.seek(5)
        writer.truncate(10)
        print(reader.read(), raw.read())

shared = io.BytesIO(data)
print(shared.read() is data, shared.getvalue() is data, shared.seek(-2, 2), shared.write(b"end"), data[-2:])
print(shared.seek(3, 1), shared.write(b"!"), shared.getvalue()[-8:])

text = io.TextIOWrapper(io.BytesIO(b"a\r\nb\rc\n\r\r\n" * 3 + b"\r"), "ascii")
text._CHUNK_SIZE = 2
print(list(text)[-6:], text.newlines)
