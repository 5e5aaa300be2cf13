"""Generators, exceptions, calls, text and coroutines, as applications use them."""

import asyncio
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


def run_pipeline() -> int:
    numbers = map(round, filter(lambda number: number % 3, range(2_000_000)))
    kept = (number + 1 for number in numbers if number % 5)
    return sum(key * len(list(group)) for key, group in itertools.groupby(kept, key=lambda number: number // 100))


def run_context_managers() -> int:
    @contextmanager
    def pushed(stack: list[int]) -> Iterator[list[int]]:
        stack.append(1)
        try:
            yield stack
        finally:
            stack.pop()

    total = 0
    for _ in range(300_000):
        with pushed([]) as stack, suppress(KeyError):
            total += len(stack)
    return total


def run_exceptions() -> int:
    class Refusal(Exception):
        def __init__(self, message: str, code: int) -> None:
            super().__init__(message)
            self.code = code

    def check(number: int) -> int:
        if number % 3 == 0:
            raise Refusal("a multiple of three", number)
        return number

    total, known = 0, {1: 1}
    for number in range(600_000):
        try:
            total += known[check(number) % 5]
        except Refusal as refusal:
            total += refusal.code
        except KeyError:
            total += 1
    return total


def run_forwarded_arguments() -> int:
    def add(first: int, second: int = 1, *rest: int, scale: int = 2, **options: int) -> int:
        return (first + second) * scale + len(rest) + len(options)

    def forward(*args: int, **kwargs: int) -> int:
        return add(*args, **kwargs)

    return sum(forward(number, 2, 3, scale=4, unused=5) for number in range(900_000))


def run_word_counts() -> int:
    text = " ".join(f"Word{number * number % 977} the,and{number % 13}." for number in range(200_000))
    places, counts = defaultdict(list), Counter[str]()
    for place, word in enumerate(text.lower().replace(",", " ").split()):
        counts[word.strip(".")] += 1
        if word.startswith("w") and len(word) > 4:
            places[word[-1]].append(place)
    return len(sorted(counts.items(), key=lambda item: (-item[1], item[0]))) + len(places)


def run_log_parsing() -> int:
    entry = re.compile(r'(?P<user>\w+) \[(\d+):(\d\d)\] "(GET|POST) ([^" ]*)" (?P<status>\d{3})$')
    sizes = 0
    for number in range(100_000):
        line = f'user{number % 90} [{number % 24}:{number % 60:02}] "GET /items/{number}?q=é" {200 + number % 5}'
        if found := entry.match(line):
            sizes += len(json.loads(json.dumps(found.groupdict()))) + len(re.sub(r"\d+", "N", found[5]).encode())
    return sizes


def run_records() -> int:
    rows: list[dict[str, Any]] = [
        {"city": f"c{number % 50}", "amount": number * 0.37 % 100, "tags": ["a", "b"][: number % 3]}
        for number in range(20_000)
    ]
    length = 0
    for _ in range(25):
        cities: dict[str, list[dict[str, Any]]] = {}
        for row in rows:
            if row["amount"] > 10 and "a" in row["tags"]:
                cities.setdefault(row["city"], []).append({**row, "net": round(row["amount"] * 0.8, 2)})
        length += sum(len(f"{city}: {sum(row['net'] for row in kept):.2f}") for city, kept in sorted(cities.items()))
    return length


def run_queues() -> int:
    async def produce(queue: asyncio.Queue[int]) -> None:
        for number in range(8000, -1, -1):
            await queue.put(number)

    async def consume() -> int:
        queue, total = asyncio.Queue[int](4), 0
        async with asyncio.TaskGroup() as group:
            group.create_task(produce(queue))
            while number := await queue.get():
                total += number
        return total

    async def main() -> int:
        return sum(await asyncio.gather(*(consume() for _ in range(20))))

    return asyncio.run(main())
