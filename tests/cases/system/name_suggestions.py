# Tracebacks suggest the closest name.
import traceback

colour = Counter = 1
for source in ["color", "counter", "xyzzy", "[].apend", "from math import sqr", "from os import nope", "whille 1: pass"]:
    try:
        exec(source)
    except Exception as error:
        print(traceback.format_exception(error)[-1].partition("Did you mean")[2].strip())
