"""Interpreters share the builtin types, and search them at the same time."""

from concurrent import interpreters

SEARCH = """
for number in range(100_000):
    assert not hasattr(True, f"missing{number}")
results.put(number)
"""

results = interpreters.create_queue()
workers = [interpreters.create() for _ in range(3)]
for worker in workers:
    worker.prepare_main(results=results)
threads = [worker.call_in_thread(exec, SEARCH) for worker in workers]
for thread in threads:
    thread.join()
print([results.get_nowait() for _ in workers])
for worker in workers:
    worker.close()
