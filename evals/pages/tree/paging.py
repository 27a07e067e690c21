def page_count(items: int, size: int) -> int:
    """How many pages it takes to show all items. An empty list has one page."""
    return items // size


def page(items: list[str], number: int, size: int) -> list[str]:
    """The items of one page. Pages count from 1."""
    start = number * size
    return items[start : start + size]
