"""sys.monitoring: local events, DISABLE, and restarting."""

import sys
from collections import Counter

monitoring, events = sys.monitoring, sys.monitoring.events
TOOL = monitoring.COVERAGE_ID
seen = Counter()


def classify(n):
    if n % 3:
        return abs(n)
    return None


def run(count):
    for n in range(count):
        classify(n)
    print(sorted(seen.items()))
    seen.clear()


def line_once(code, line):
    seen["line", line - code.co_firstlineno] += 1
    return monitoring.DISABLE


def counter(name):
    return lambda *arguments: seen.update([(name, len(arguments))])


run(10_000)
monitoring.use_tool_id(TOOL, "example")
monitoring.register_callback(TOOL, events.LINE, line_once)
for name in "PY_START", "PY_RETURN", "CALL", "C_RETURN", "BRANCH_LEFT", "BRANCH_RIGHT":
    monitoring.register_callback(TOOL, getattr(events, name), counter(name))
monitoring.set_local_events(TOOL, classify.__code__, events.LINE)
run(10_000)
run(10)
monitoring.restart_events()
run(1)
wanted = events.PY_START | events.PY_RETURN | events.CALL | events.BRANCH_LEFT | events.BRANCH_RIGHT
monitoring.set_local_events(TOOL, classify.__code__, wanted)
run(9_000)
monitoring.free_tool_id(TOOL)
run(10_000)
