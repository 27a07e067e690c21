from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: float
    count: int = 1


def total(items: list[Item], percent_off: int = 0) -> float:
    return sum(item.price * item.count for item in items) * (100 - percent_off) / 100
