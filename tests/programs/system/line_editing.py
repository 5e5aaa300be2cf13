import os
import pty
import select
import sys

PROGRAM = r"""
import readline
readline.parse_and_bind("tab: complete")
readline.parse_and_bind(r'"\C-xg": "greeting"')
words = ["spam", "spanner", "한글"]
readline.set_completer(lambda text, state: [word for word in words if word.startswith(text)][state])
while True:
    try:
        print("got", repr(input("say: ")), readline.get_current_history_length(), "end")
    except EOFError:
        break
"""

process, terminal = pty.fork()
if process == 0:
    os.execve(sys.executable, [sys.executable, "-c", PROGRAM], {**os.environ, "INPUTRC": os.devnull, "LC_ALL": "C.UTF-8", "TERM": "xterm"})

screen = b""


def until(text):
    global screen
    while text not in screen:
        assert select.select([terminal], [], [], 120)[0], screen
        screen += os.read(terminal, 1000)
    before, _, screen = screen.partition(text)
    return before.decode()


for keys in [
    "one two\r",
    "ac\x1b[Db\x01>\x05<\r",
    "\x1b[A\x1b[A\x17three\r",
    "가나다\x7f\x02\x0b라\x19\r",
    "sp\t\t\tn\t 한\t\r",
    "\x12two\x05!\r",
    "\x18g\x14\r",
    "left right\x1bb\x15\x1bd\x1f\r",
    "\r",
    "x" * 90 + "\x01y\r",
]:
    until(b"say: ")
    os.write(terminal, keys.encode())
    listed = "spam     spanner" in until(b"got ")
    print(until(b" end"), listed)
until(b"say: ")
os.write(terminal, b"\x04")
print(os.waitpid(process, 0)[1])
