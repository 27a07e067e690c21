from collections import OrderedDict
from typing import Optional


class Cache:
    """Holds at most `size` values, and drops the one that was used longest ago."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.values: OrderedDict[str, int] = OrderedDict()

    def get(self, key: str) -> Optional[int]:
        if key in self.values:
            self.values.move_to_end(key)
        return self.values.get(key)

    def put(self, key: str, value: int) -> None:
        self.values[key] = value
        self.values.move_to_end(key)
        if len(self.values) > self.size:
            self.values.popitem(last=False)
