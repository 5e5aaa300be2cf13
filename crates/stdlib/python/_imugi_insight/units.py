"""Writes quantities for people to read."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.1 else 1}f} ms"


def size(number: float) -> str:
    for unit in ["B", "KB", "MB", "GB"]:
        if number < 1000 or unit == "GB":
            break
        number /= 1000
    return f"{number:.{0 if unit == 'B' or number >= 100 else 1}f} {unit}"


def percentage(share: float) -> str:
    return f"{share:.1%}" if share else "-"
