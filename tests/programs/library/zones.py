import io
import struct
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo


def zone(rule):
    header = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 4)
    block = header + struct.pack(">lbb", 0, 0, 0) + b"LMT\0"
    return ZoneInfo.from_file(io.BytesIO(block + block + b"\n" + rule + b"\n"), key=rule.decode())


for rule in [b"EST5EDT,M3.2.0,M11.1.0", b"IST-1GMT0,M10.5.0,M3.5.0/1", b"<+09>-9", b"EST5EDT,0/0,J365/25"]:
    place = zone(rule)
    print(place)
    for start in [datetime(2021, 3, 14, 6), datetime(2021, 10, 31, 0), datetime(2021, 11, 7, 5)]:
        times = [(start + timedelta(hours=hours)).replace(tzinfo=UTC).astimezone(place) for hours in range(3)]
        print([(f"{time:%H:%M %Z}", time.fold, time.dst().total_seconds()) for time in times])

for rule in [b"EST", b"EST5EDT,M13.1.0,M11.1.0"]:
    try:
        zone(rule)
    except ValueError:
        print("refused", rule)
