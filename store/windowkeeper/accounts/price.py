"""What a prompt costs with prompt caching, in tokens at the plain input price."""

CACHE_READ, CACHE_WRITE = 0.1, 1.25


def price(tokens: int, cached: int) -> float:
    """The start that is `cached` is read, and the rest is written."""
    return CACHE_READ * cached + CACHE_WRITE * (tokens - cached)
