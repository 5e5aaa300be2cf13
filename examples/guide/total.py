"""Adds up numbers. The sum is an int for a long time, and then it is a float."""


def add_up(count: int) -> float:
    total: float = 0
    for number in range(count):
        total += number
        if number == 4_000_000:
            total /= 2
    return total


print(add_up(20_000_000))
