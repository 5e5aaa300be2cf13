import hashlib
import hmac

for name in sorted(hashlib.algorithms_guaranteed | {"sha512_256", "ripemd160"}):
    state = hashlib.new(name, b"a" * 3000)
    twin = state.copy()
    twin.update(b"b")
    length = [] if state.digest_size else [8]
    print(name, state.block_size, state.hexdigest(*length)[:16], twin.hexdigest(*length)[:16])

print(hashlib.new("SHA-256").name, hashlib.blake2b(b"x", key=b"k", digest_size=8).hexdigest())
print(hmac.new(b"k" * 200, b"message", "sha3_256").hexdigest(), hmac.digest(b"k", b"message", hashlib.md5).hex())
print(hashlib.pbkdf2_hmac("sha1", b"password", b"salt", 100, 50).hex())
print(hashlib.scrypt(b"password", salt=b"salt", n=16, r=1, p=1, dklen=16).hex())
for wrong in (lambda: hashlib.new("nothing"), lambda: hashlib.md5("text"), lambda: hmac.new(b"", b"", "shake_128")):
    try:
        wrong()
    except (TypeError, ValueError) as error:
        print(isinstance(error, ValueError))
