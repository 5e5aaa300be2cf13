"""Classes, dunders, dataclasses, enums and pattern matching."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


@dataclass(frozen=True)
class Vector:
    x: float
    y: float

    def __add__(self, other: Vector) -> Vector:
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor: float) -> Vector:
        return Vector(self.x * factor, self.y * factor)


def run_particles() -> int:
    particles = [(Vector(index, 0), Vector(1, index)) for index in range(100)]
    for _ in range(3000):
        particles = [(place + 0.1 * speed, speed) for place, speed in particles]
    return len(set(particles))


@dataclass
class Operation:
    operator: str
    left: object
    right: object


def run_pattern_matching() -> int:
    def build(depth: int) -> object:
        return (depth + 2, "x")[depth] if depth < 2 else Operation("+*"[depth % 2], build(depth - 1), build(depth - 2))

    def evaluate(node: object, names: dict[str, int]) -> int:
        match node:
            case int(number):
                return number
            case str(name):
                return names[name]
            case Operation("+", left, right):
                return evaluate(left, names) + evaluate(right, names)
            case Operation(left=left, right=right):
                return evaluate(left, names) * evaluate(right, names) % 1009
        raise TypeError(node)

    tree = build(14)
    return sum(evaluate(tree, {"x": number}) for number in range(400))


class Tree:
    def __init__(self, key: int) -> None:
        self.key = key
        self.sides: list[Tree | None] = [None, None]

    def insert(self, key: int) -> None:
        if side := self.sides[key > self.key]:
            side.insert(key)
        else:
            self.sides[key > self.key] = Tree(key)

    def __iter__(self) -> Iterator[int]:
        yield from self.sides[0] or ()
        yield self.key
        yield from self.sides[1] or ()


def run_search_tree() -> int:
    root = Tree(50_000)
    for index in range(100_000):
        root.insert(index * index % 100_003)
    return sum(root)


class Visitor:
    def visit(self, node: Any) -> int:
        return int(getattr(self, f"visit_{type(node).__name__}", self.visit_any)(node))

    def visit_any(self, node: Any) -> int:
        return 1 + sum(self.visit(child) for child in node.children)

    def visit_kind3(self, node: Any) -> int:
        return 2 + sum(map(self.visit, node.children))


def run_visitor() -> int:
    kinds = [type(f"kind{number}", (), {}) for number in range(14)]

    def build(depth: int, number: int) -> Any:
        node = kinds[number % 14]()
        node.children = [build(depth - 1, number * 3 + child) for child in range(3)] if depth else []
        return node

    tree = build(7, 1)
    return sum(Visitor().visit(tree) for _ in range(200))


class Proxy:
    def __init__(self, target: object) -> None:
        object.__setattr__(self, "target", target)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.target, name, value)


def run_proxy() -> int:
    tree = Tree(0)
    proxy = Proxy(tree)
    for _ in range(1_500_000):
        proxy.key += 1
    return tree.key


class Opcode(Enum):
    PUSH = auto()
    SUBTRACT = auto()
    REPEAT = auto()


def run_stack_machine() -> int:
    program = [(Opcode.PUSH, 500_000), (Opcode.PUSH, 1), (Opcode.SUBTRACT, 0), (Opcode.REPEAT, 1)]
    stack, counter, cost = [], 0, 0
    while counter < len(program):
        opcode, argument = program[counter]
        counter, cost = counter + 1, cost + opcode.value
        if opcode == Opcode.PUSH:
            stack.append(argument)
        elif opcode is Opcode.SUBTRACT:
            amount = stack.pop()
            stack[-1] -= amount
        elif stack[-1]:
            counter = argument
    return cost


class Lexer:
    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def peek(self) -> str:
        return self.text[self.position] if self.position < len(self.text) else ""

    def tokens(self) -> Iterator[str]:
        while token := self.peek():
            self.position += 1
            while token.isalnum() and self.peek().isalnum():
                token += self.peek()
                self.position += 1
            if not token.isspace():
                yield token


def run_lexer() -> int:
    return sum(1 for _ in Lexer("let total = price * 1234 + (rate2 / 77);\n" * 50_000).tokens())
