from cart import Item, total


def receipt(items: list[Item], percent_off: int = 0) -> str:
    lines = [f"{item.count} x {item.name} {item.price:.2f}" for item in items]
    return "\n".join(lines + [f"Total {total(items, percent_off):.2f}"])
