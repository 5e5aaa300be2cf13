import faulthandler
import fcntl
import mmap
import multiprocessing
import os
import pwd
import select
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import termios
import threading
import warnings

warnings.simplefilter("ignore", DeprecationWarning)


def wait(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


# Only the forking thread survives, and another's thread-local data does not pass to a new one.
events, local = [], threading.local()
started, finish = threading.Event(), threading.Event()
os.register_at_fork(before=lambda: events.append("before"), after_in_child=lambda: events.append("child"))


def linger():
    local.secret = 1
    started.set()
    finish.wait()


lingering = threading.Thread(target=linger)
lingering.start()
started.wait()
if (child := os.fork()) == 0:
    lingering.join()
    fresh = threading.Thread(target=lambda: events.append(vars(local)))
    fresh.start()
    fresh.join()
    print(events, lingering.is_alive(), threading.active_count(), flush=True)
    os._exit(7)
print(wait(child), events, lingering.is_alive(), flush=True)
finish.set()

with mmap.mmap(-1, 12) as shared:
    if (child := os.fork()) == 0:
        shared.write(b"from\nchild")
        os._exit(0)
    print(wait(child), shared.readline(), shared.find(b"ild"), shared[5:10:2], bytes(memoryview(shared)[:2]), flush=True)

print(wait(os.posix_spawnp("sh", ["sh", "-c", "exit $CODE"], {"CODE": "3"})), flush=True)
print(subprocess.run(["sh", "-c", "umask"], umask=0o27, capture_output=True).stdout, flush=True)
try:
    subprocess.run(["true"], cwd="/nonexistent")
except FileNotFoundError as error:
    print(error, flush=True)

with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(abs, range(-3, 1)))

left, right = socket.socketpair()
reading, writing = os.pipe()
socket.send_fds(left, [b"take", b" this"], [writing])
message, [received], _, _ = socket.recv_fds(right, 100, 1)
with select.epoll() as watcher, left, right:
    watcher.register(reading, select.EPOLLIN)
    print(watcher.poll(0), os.writev(received, [b"a", b"bc"]), watcher.poll(5) == [(reading, select.EPOLLIN)], message)
print(fcntl.ioctl(reading, termios.FIONREAD, bytes(4)), stat.filemode(os.fstat(reading).st_mode))

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
print(signal.sigtimedwait([signal.SIGUSR1], 5).si_pid == os.getpid(), signal.sigtimedwait([signal.SIGUSR1], 0))
print(pwd.getpwuid(0).pw_name, [os.path.normpath(path) for path in ("//a/./b/../c/", "../a/../..", "///..", "한/../")])

with tempfile.TemporaryFile("w+") as report:
    faulthandler.dump_traceback(report, all_threads=False)
    report.seek(0)
    print(report.read().replace(__file__, "FILE"))
crash = subprocess.run([sys.executable, "-X", "faulthandler", "-c", "import os; os.abort()"], capture_output=True)
print(crash.returncode, crash.stderr.splitlines()[0])

sys.addaudithook(lambda event, arguments: event.startswith("os.") and print(event, arguments))
os.chdir("/")
