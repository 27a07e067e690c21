def build_order(needs: dict[str, list[str]]) -> list[str]:
    """All targets, each after those that it needs. Of those that are ready, the first by name.

    A target may be named only as a need. A cycle raises ValueError.
    """
    raise NotImplementedError
