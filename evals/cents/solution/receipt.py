from cart import Item, total


def money(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def receipt(items: list[Item], percent_off: int = 0) -> str:
    lines = [f"{item.count} x {item.name} {money(item.cents)}" for item in items]
    return "\n".join(lines + [f"Total {money(total(items, percent_off))}"])
