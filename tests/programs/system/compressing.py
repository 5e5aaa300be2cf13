import bz2
import gzip
import lzma
import zlib
from compression import zstd

data = b"".join(b"%d bottles\n" % number for number in range(20_000))

for module, decompressor in [
    (bz2, bz2.BZ2Decompressor()),
    (lzma, lzma.LZMADecompressor()),
    (zstd, zstd.ZstdDecompressor()),
    (zlib, zlib._ZlibDecompressor()),
]:
    packed = module.compress(data)
    pieces, rest = [], packed + b"extra"
    while not decompressor.eof:
        given, rest = (rest[:5000], rest[5000:]) if decompressor.needs_input else (b"", rest)
        pieces.append(decompressor.decompress(given, 1000))
    print(module.__name__, b"".join(pieces) == data, max(map(len, pieces)), decompressor.unused_data + rest)
    try:
        module.decompress(b"not compressed at all")
    except Exception as error:
        print(type(error).__name__, error)


print(zlib.decompress(bytes.fromhex("789c4bcbcf070002820145")), zlib.crc32(data), zlib.adler32(data, -1))
print(gzip.decompress(gzip.compress(b"one") + gzip.compress(b"two")))

compressor = zlib.compressobj(zdict=b"bottles")
start = compressor.compress(b"99 bottles") + compressor.flush(zlib.Z_SYNC_FLUSH)
twin = compressor.copy()
decompressor = zlib.decompressobj(zdict=b"bottles")
print(decompressor.decompress(start + twin.compress(b"!") + twin.flush(), 4), decompressor.flush(), decompressor.eof)

filters = [{"id": lzma.FILTER_DELTA, "dist": 2}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
print(lzma.decompress(lzma.compress(b"raw", lzma.FORMAT_RAW, filters=filters), lzma.FORMAT_RAW, filters=filters))
dictionary = zstd.ZstdDict(data[:1000], is_raw=True)
print(zstd.decompress(zstd.compress(data[:500], zstd_dict=dictionary), dictionary) == data[:500])
