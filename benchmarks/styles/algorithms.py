"""Textbook algorithms on builtin containers."""

import heapq
import math
import random
from collections import deque
from functools import cache


def run_grid_search() -> int:
    size, total = 300, 0
    grid = [["." if (row * 7 + column * 13) % 11 else "#" for column in range(size)] for row in range(size)]
    for _ in range(6):
        queue, seen = deque([(0, 1, 0)]), {(0, 1)}
        while queue:
            x, y, distance = queue.popleft()
            total += distance
            for a, b in (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1):
                if 0 <= a < size and 0 <= b < size and grid[a][b] != "#" and (a, b) not in seen:
                    seen.add((a, b))
                    queue.append((a, b, distance + 1))
    return total


def run_shortest_paths() -> int:
    random.seed(1)
    size, reached = 20_000, 0
    graph = {node: [(random.randrange(size), random.random()) for _ in range(8)] for node in range(size)}
    for source in range(5):
        costs, heap = {source: 0.0}, [(0.0, source)]
        while heap:
            cost, node = heapq.heappop(heap)
            for neighbour, weight in graph[node]:
                if cost + weight < costs.get(neighbour, math.inf):
                    costs[neighbour] = cost + weight
                    heapq.heappush(heap, (cost + weight, neighbour))
        reached += len(costs)
    return reached


def run_edit_distance() -> int:
    first, second = "abcde" * 300, "badce" * 300
    previous = list(range(len(second) + 1))
    for row, a in enumerate(first, 1):
        current = [row]
        for column, b in enumerate(second, 1):
            current.append(min(previous[column] + 1, current[-1] + 1, previous[column - 1] + (a != b)))
        previous = current
    return previous[-1]


def run_life() -> int:
    alive = {(1, 0), (2, 0), (0, 1), (1, 1), (1, 2)}
    for _ in range(1500):
        neighbours: dict[tuple[int, int], int] = {}
        for x, y in alive:
            for cell in [(x + dx, y + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]:
                neighbours[cell] = neighbours.get(cell, 0) + 1
        alive = {cell for cell, count in neighbours.items() if count == 3 or count == 2 and cell in alive}
    return len(alive)


def run_matrix_product() -> float:
    matrix = [[row * column % 7 + 0.5 for column in range(180)] for row in range(180)]
    columns = list(zip(*matrix))
    return [[sum(a * b for a, b in zip(row, column)) for column in columns] for row in matrix][3][4]


def run_partitions() -> int:
    @cache
    def ways(total: int, largest: int) -> int:
        if total <= 0 or largest == 0:
            return int(total == 0)
        return ways(total - largest, largest) + ways(total, largest - 1)

    return sum(ways(total, total) for total in range(900)) % 1_000_003


def run_merge_sort() -> bool:
    def merge_sort(items: list[int]) -> list[int]:
        if len(items) < 2:
            return items
        left, right = merge_sort(items[: len(items) // 2]), merge_sort(items[len(items) // 2 :])
        merged: list[int] = []
        i = j = 0
        while i < len(left) and j < len(right):
            if left[i] <= right[j]:
                merged.append(left[i])
                i += 1
            else:
                merged.append(right[j])
                j += 1
        return merged + left[i:] + right[j:]

    numbers = [index * 7919 % 100_003 for index in range(200_000)]
    return merge_sort(numbers) == sorted(numbers)


def run_hashes() -> int:
    digest, residue = 0xCBF29CE484222325, 3
    for byte in bytes(range(256)) * 4000:
        digest = ((digest ^ byte) * 0x100000001B3) & 0xFFFF_FFFF_FFFF_FFFF
        residue = residue * 1234567891234567 % (2**61 - 1)
    return digest ^ residue


def run_big_numbers() -> int:
    a, b, product = 0, 1, 1
    for index in range(1, 20_000):
        a, b = b, a + b
        product = product * index // math.gcd(product, index + 1)
    return len(str(pow(a, 65537, 10**900 + 7))) + product.bit_length()
