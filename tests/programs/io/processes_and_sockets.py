import asyncio
import os
import resource
import select
import socket
import subprocess
import sys
import tempfile


def attempt(action, *arguments, **keywords):
    try:
        print(action(*arguments, **keywords))
    except Exception as error:
        print(type(error).__name__, error)


shout = "import os, sys; print(input().upper(), os.environ['WORD'], os.getcwd()); sys.exit('bye')"
environment = os.environ | {"WORD": "a b"}
done = subprocess.run([sys.executable, "-c", shout], input=b"hi\n", capture_output=True, cwd="/", env=environment)
print(done.returncode, done.stdout, done.stderr)
attempt(subprocess.check_output, "echo out; echo err >&2; umask", shell=True, stderr=subprocess.STDOUT, umask=0o27)
attempt(subprocess.run, ["no-such-program"])
attempt(subprocess.run, ["true"], cwd="/no/such/folder")
attempt(subprocess.run, ["true"], preexec_fn=lambda: 1 / 0)
print(len(resource.getrusage(resource.RUSAGE_CHILDREN)), resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 2)

left, right = socket.socketpair()
with left, right:
    print(select.select([left], [left], [], 0) == ([], [left], []))
    left.settimeout(0.01)
    attempt(left.recv, 1)
    right.sendall(b"ping")
    watcher = select.poll()
    watcher.register(left, select.POLLIN)
    space = bytearray(6)
    print(watcher.poll() == [(left.fileno(), select.POLLIN)], left.recv_into(space, 3), space, left.recv(9))
    left.setblocking(False)
    attempt(left.recv, 1)
attempt(left.send, b"closed")

with socket.socket(type=socket.SOCK_DGRAM) as endpoint:
    attempt(endpoint.bind, ("127.0.0.1", 70000))
    endpoint.bind(("127.0.0.1", 0))
    endpoint.sendto(b"self", endpoint.getsockname())
    print(endpoint.recvfrom(9) == (b"self", endpoint.getsockname()), endpoint.getsockname()[0])
print(socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, "0:0::1")), socket.inet_aton("1.2"))
print(socket.getaddrinfo("127.0.0.1", 80, type=socket.SOCK_STREAM))


async def echo(reader, writer):
    async for line in reader:
        writer.write(line.upper())
    writer.close()


async def main(path):
    async with await asyncio.start_unix_server(echo, path):
        reader, writer = await asyncio.open_unix_connection(path)
        writer.write(b"one\ntwo\n")
        writer.write_eof()
        print(await reader.read())
        writer.close()


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder + "/echo"))
