# Warnings go through the filters, and are blamed on the right line.
import sys
import warnings

def issue(level=1):
    warnings.warn("careful", stacklevel=level)

for action in ("default", "always", "once", "module", "ignore"):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter(action)
        issue()
        issue()
        issue(2)
    print(action, [(warning.category.__name__, warning.lineno) for warning in seen])

with warnings.catch_warnings(action="error"):
    for cause in (issue, lambda: compile("1 is 1", "file", "exec"), lambda: warnings.warn("x", int)):
        try:
            cause()
        except Exception as error:
            print(type(error).__name__, error)

class Faulty:
    def __del__(self):
        raise ValueError("late")

sys.unraisablehook = lambda report: print(report.exc_type, report.exc_value, report.err_msg[:44])
Faulty()
