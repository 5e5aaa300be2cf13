"""Everyday work with tools and frameworks from PyPI. Servers listen on loopback only."""

import asyncio
import json
import os
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

CERTIFICATE = Path(__file__).parents[1] / "programs/system/localhost.pem"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], stdout=subprocess.PIPE, text=True, check=True, **options).stdout


@pytest.fixture
def session():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def test_a_django_site_migrates_and_serves(tmp_path, session):
    python("-m", "django", "startproject", "shop", tmp_path)
    assert "Applying auth.0001_initial... OK" in python("manage.py", "migrate", cwd=tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        address = reserved.getsockname()
    command = [sys.executable, "manage.py", "runserver", "--noreload", "{}:{}".format(*address)]
    with subprocess.Popen(command, cwd=tmp_path) as server, socket.socket() as probe:
        try:
            while probe.connect_ex(address) and server.poll() is None:
                time.sleep(0.1)
            assert "Django administration" in session.get("http://{}:{}/admin/".format(*address)).text
        finally:
            server.kill()


def test_requests_talks_https_to_asyncio(session):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello")
        writer.close()

    async def main():
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(CERTIFICATE)
        async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context) as server:
            url = f"https://localhost:{server.sockets[0].getsockname()[1]}/"
            with pytest.raises(requests.exceptions.SSLError):
                await asyncio.to_thread(session.get, url)
            return await asyncio.to_thread(session.get, url, verify=CERTIFICATE)

    assert asyncio.run(main()).text == "hello"


def test_uv_makes_an_environment_and_installs_into_it(tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"UV_CACHE_DIR": str(tmp_path / "cache")}}
    python("-m", "pip", "download", "--quiet", "--disable-pip-version-check", "markupsafe", **options)
    python("-m", "uv", "venv", "--offline", "-p", sys._base_executable, "env", **options)
    python("-m", "uv", "pip", "install", "--offline", "-p", "env", *tmp_path.glob("*.whl"), **options)
    program = "import json, markupsafe._speedups, sys; print(json.dumps([sys.version, sys.prefix]))"
    printed = subprocess.check_output([tmp_path / "env/bin/python", "-c", program])
    assert json.loads(printed) == [sys.version, str(tmp_path / "env")]
