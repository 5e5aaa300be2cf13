"""Prints the commonest words in the given files."""

import argparse
import re
from collections import Counter
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--top", type=int, default=10, help="how many words to show")
    options = parser.parse_args()
    words = Counter(word for file in options.files for word in re.findall(r"\w+", file.read_text().casefold()))
    for word, count in words.most_common(options.top):
        print(f"{count:6} {word}")


if __name__ == "__main__":
    main()
