"""Several interpreters have their own modules, and exchange values through queues."""

import sys
from concurrent import interpreters

first, second = interpreters.create(), interpreters.create()
results = interpreters.create_queue()
sys.marker = "main"
for each in first, second:
    each.prepare_main(results=results)
first.exec("import sys; sys.marker = 'first'")
for each in first, second:
    each.exec("import sys; results.put(getattr(sys, 'marker', None))")
    print(results.get())


def triangle(count):
    total = 0
    for n in range(count):
        total += n
    return total


print(first.call(triangle, 100_000), "results" in first.call(dir))
threads = [each.call_in_thread(exec, "results.put(sum(n * n for n in range(50_000)))") for each in (first, second)]
for thread in threads:
    thread.join()
print(results.get(), results.get())

shared = bytearray(b"abc")
second.prepare_main(view=memoryview(shared))
second.exec("view[0] = 65; del view")
print(shared)

try:
    first.exec("1 / 0")
except interpreters.ExecutionFailed as failure:
    print(failure.excinfo.type.__name__, failure.excinfo.msg)
first.close()
second.close()
print(len(interpreters.list_all()), sys.marker)
