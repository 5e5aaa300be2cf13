import pickle
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo


def show(action):
    try:
        print(repr(action()))
    except Exception as error:
        print(f"{type(error).__name__}: {error}")


seoul = timezone(timedelta(hours=9), "KST")
moment = datetime(2024, 2, 29, 23, 59, 58, 500, seoul)
print(moment, moment.astimezone(UTC), moment.timestamp(), moment.isocalendar(), moment.timetuple())
print(moment.strftime("%Y %j %H:%M:%S.%f %z %:z %Z %a %b %%"), date(33, 1, 2).strftime("%Y %G %F"))
print(moment + timedelta(days=365, seconds=2), moment - datetime(1, 1, 1, tzinfo=UTC))
print(hash(moment) == hash(moment.astimezone(UTC)), time(1, fold=1) == time(1), date(2024, 2, 29) == moment)
print(timedelta(microseconds=2.5), timedelta(microseconds=3.5), timedelta(days=-1.25) / 7, timedelta.max // timedelta.resolution)
print([date.fromordinal(number).toordinal() == number for number in (1, 59, 60, 146097, 730179, 3652059)])
for protocol in range(6):
    print(pickle.loads(pickle.dumps(moment.replace(fold=1), protocol)).fold, end=" ")
print()

for text in ["2020-W53-7", "20200101T0102Z", "2020-01-01 24:00", "2020-01-01T01:02:03,1234567-05:30", "2020-1-1"]:
    show(lambda: datetime.fromisoformat(text))
for text in ["2021-03-04 05:06:07.8", "2021-3-4 5:6:7.08", "2021-02-30 05:06:07.8"]:
    show(lambda: datetime.strptime(text, "%Y-%m-%d %H:%M:%S.%f"))
show(lambda: date(2023, 2, 29))
show(lambda: date.max + timedelta(1))
show(lambda: moment < datetime(2024, 1, 1))
show(lambda: datetime(2024, 1, 1, tzinfo=tzinfo()).utcoffset())


class Day(date):
    pass


print(repr(Day(2000, 1, 1) + timedelta(1)), repr(Day.fromisocalendar(2020, 1, 1)))
