"""Runs work that could leak for some minutes, and fails unless memory and machine code level off.

target/release/imugi tools/soak.py service|definitions MINUTES
"""

import http.client
import http.server
import json
import logging
import os
import random
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SAMPLES = 15
# The last third of a run may peak this much higher than the middle third.
TOLERANCE = 1.05
SLACK_KB = 512
NAMES = 1000

DEFINITIONS = """
class Base{n}:
    def __init__(self, x): self.x{n}, self.link = x, self
    def size(self): return self.x{n} * scale{n}
class Derived{n}(Base{n}):
    def size(self): return super().size() + {number}
def items(count):
    for number in range(count): yield (Derived{n} if number % 3 else Base{n})(number)
scale{n} = 2
for scale{n} in 2, 0.5: result = sum(item.size() for item in items(15_000))
"""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        words = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        database = sqlite3.connect(":memory:")
        try:
            status, answer = 200, database.execute("select count(*) from json_each(?)", [json.dumps(words)]).fetchone()
            max(words)
        except ValueError:
            logging.getLogger(__name__).exception("no words")
            status, answer = 400, [0]
        finally:
            database.close()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, format: str, *args: Any) -> None:
        logging.getLogger(__name__).warning(format, *args)


def service() -> Iterator[None]:
    """Each request has a connection and a thread of its own, and some fail."""
    logging.basicConfig(filename=os.devnull)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    while True:
        words = {str(random.random()): 1 for _ in range(random.randrange(9))}
        connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
        connection.request("POST", f"/{random.random()}", json.dumps(words))
        assert json.load(connection.getresponse()) == [len(words)]
        connection.close()
        yield


def definitions() -> Iterator[None]:
    """New classes and functions are compiled, deoptimised and dropped. Their names recur, since none is ever freed."""
    for number in range(sys.maxsize):
        exec(DEFINITIONS.format(n=number % NAMES, number=number), {})  # noqa: S102
        yield


def kilobytes() -> tuple[int, int]:
    """Resident memory, and the part of it that is the JIT's machine code."""
    resident, code, is_code = 0, 0, False
    for fields in map(str.split, Path("/proc/self/smaps").read_text().splitlines()):
        if not fields[0].endswith(":"):
            is_code = "x" in fields[1] and not fields[-1].startswith("[") and (len(fields) == 5 or "memfd" in fields[5])
        elif fields[0] == "Rss:":
            resident, code = resident + int(fields[1]), code + is_code * int(fields[1])
    return resident, code


def main(name: str, minutes: str) -> None:
    work, rounds, samples = {"service": service, "definitions": definitions}[name](), 0, []
    for _ in range(SAMPLES):
        end = time.monotonic() + float(minutes) * 60 / SAMPLES
        while time.monotonic() < end:
            next(work)
            rounds += 1
        samples.append(kilobytes())
        print("{} rounds: {} KB resident, {} KB of machine code".format(rounds, *samples[-1]), flush=True)
    for sizes in zip(*samples, strict=True):
        if max(sizes[-SAMPLES // 3 :]) > max(sizes[: -SAMPLES // 3]) * TOLERANCE + SLACK_KB:
            sys.exit("It is still growing.")


if __name__ == "__main__":
    main(*sys.argv[1:])
