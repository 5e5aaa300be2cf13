"""Threads that share a buffered file lose and repeat nothing."""

import sys
import tempfile
import threading

sys.setswitchinterval(1e-5)


def together(work):
    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


lines = [[b"%d %05d\n" % (thread, number) for number in range(3000)] for thread in range(4)]
with tempfile.TemporaryFile(buffering=64) as file:
    together(lambda thread: file.writelines(lines[thread]))
    file.seek(0)
    seen = []
    together(lambda thread: seen.extend(iter(file.readline, b"")))
print(len(seen), sorted(seen) == sum(lines, []))
