import re

UNITS = (("h", 3600), ("m", 60), ("s", 1))


def format_duration(seconds: int) -> str:
    parts = []
    for unit, length in UNITS:
        count, seconds = divmod(seconds, length)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


def parse_duration(text: str) -> int:
    pattern = "".join(rf"(?:(\d+){unit} *)?" for unit, _ in UNITS)
    found = re.fullmatch(pattern, text.strip().lower())
    if not found or not any(found.groups()):
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(count or 0) * length for count, (_, length) in zip(found.groups(), UNITS))
