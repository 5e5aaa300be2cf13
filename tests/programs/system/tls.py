import asyncio
import http.client
import os
import ssl
from pathlib import Path

CERTIFICATE = Path(__file__).with_name("localhost.pem")


async def answer(reader, writer):
    request = await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + request.split()[1] * 50_000)
    await writer.drain()
    writer.close()


def fetch(port, context, name="localhost"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.connect()
    context.set_alpn_protocols(["h2", "http/1.1"])
    try:
        connection.sock = secure = context.wrap_socket(connection.sock, server_hostname=name)
    except ssl.SSLCertVerificationError as error:
        return error.reason, error.verify_message
    details = secure.version(), secure.selected_alpn_protocol(), secure.getpeercert()["subjectAltName"]
    connection.request("GET", "/page")
    return connection.getresponse().read() == b"/page" * 50_000, details


async def main():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(CERTIFICATE)
    context.set_alpn_protocols(["http/1.1"])
    context.sni_callback = lambda connection, name, context: print("asked for", name)
    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context) as server:
        port = server.sockets[0].getsockname()[1]
        print(await asyncio.to_thread(fetch, port, ssl.create_default_context()))
        for name in "localhost", "127.0.0.1", "other.test", "a", "a-.test", "localhost.":
            print(await asyncio.to_thread(fetch, port, ssl.create_default_context(cafile=CERTIFICATE), name))
        os.environ["SSL_CERT_FILE"] = str(CERTIFICATE)
        print(await asyncio.to_thread(fetch, port, ssl.create_default_context()))


asyncio.run(main())
try:
    ssl.create_default_context(cadata="no certificate")
except ssl.SSLError as error:
    print(str(error).partition(" (_ssl")[0])
