from dataclasses import dataclass


@dataclass
class Item:
    name: str
    cents: int
    count: int = 1


def total(items: list[Item], percent_off: int = 0) -> int:
    return (sum(item.cents * item.count for item in items) * (100 - percent_off) + 50) // 100
