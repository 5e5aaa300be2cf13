# The time module's conversions, in a fixed zone.
import os
import time

def attempt(source):
    try:
        print(source, "->", repr(eval(source)))
    except BaseException as error:
        print(source, "!!", type(error).__name__, error)

os.environ["TZ"] = "EST5EDT,M3.2.0,M11.1.0"
time.tzset()
for source in r"""
time.timezone, time.altzone, time.daylight, time.tzname
time.gmtime(0), time.gmtime(-0.5)[:6], time.localtime(1e9).tm_zone, time.localtime(1e9).tm_gmtoff
time.mktime(time.localtime(10**9)), time.ctime(0), time.asctime((2000, 0, 0, 0, 0, 0, 0, 0, 0))
time.strftime("%Y-%m-%d é\0%H %Z %z %%", time.localtime(1e9))
time.strftime("%Y", (2000, 13, 1, 0, 0, 0, 0, 1, 0))
time.asctime((1,))
time.mktime([])
time.gmtime(1e30)
time.sleep(-1)
time.sleep("1")
time.get_clock_info("monotonic")
time.monotonic() <= time.monotonic(), time.time_ns() > 10**18
""".strip().splitlines():
    attempt(source)
