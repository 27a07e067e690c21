import heapq
from graphlib import TopologicalSorter


def build_order(needs: dict[str, list[str]]) -> list[str]:
    """All targets, each after those that it needs. Of those that are ready, the first by name.

    A target may be named only as a need. A cycle raises ValueError.
    """
    sorter = TopologicalSorter(needs)
    sorter.prepare()
    order: list[str] = []
    ready: list[str] = []
    while sorter.is_active():
        for target in sorter.get_ready():
            heapq.heappush(ready, target)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order
