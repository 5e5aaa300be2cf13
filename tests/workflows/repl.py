"""Types at the REPL through a pseudo-terminal."""

import os
import pty
import select
import sys
import termios
from pathlib import Path

UP, INTERRUPT, END_OF_FILE = "\x1bOA", "\x03", "\x04"
PROMPT = "\x1b[1;35m>>> "

process, terminal = pty.fork()
if process == 0:
    termios.tcsetwinsize(0, (40, 120))
    os.execve(sys.executable, [sys.executable], {**os.environ, "TERM": "xterm", "LANG": "C.UTF-8"})


def press(keys, *expected):
    """Waits until the texts have appeared, in order."""
    os.write(terminal, keys.encode())
    screen = b""
    for text in map(str.encode, expected):
        while text not in screen:
            assert select.select([terminal], [], [], 120)[0], f"no {text} in {screen}"
            screen += os.read(terminal, 1 << 16)
        screen = screen.partition(text)[2]


press("", "Imugi", PROMPT)
press("def double(x):\r", "\x1b[1;34mdef")
press("return x * 2\r\r", PROMPT)
press("double(617)\r", "1234\r\n", PROMPT)
press(UP + " + 1\r", "1235\r\n", PROMPT)
press("doub\t'한')\r", "'한한'\r\n", PROMPT)
press("1 / 0\r", "ZeroDivisionError", PROMPT)
press("unfinished", "unfinished")
press(INTERRUPT, "KeyboardInterrupt", PROMPT)
press("any(n == 0 and print(2 ** 20) for n in __import__('itertools').count())\r", "1048576\r\n")
press(INTERRUPT, "KeyboardInterrupt", PROMPT)
press("help()\r", "help> ")
press("quit\r", "leaving help", PROMPT)
press(END_OF_FILE)
assert os.waitpid(process, 0)[1] == 0
assert "double(617) + 1" in Path(".python_history").read_text()
print("done")
