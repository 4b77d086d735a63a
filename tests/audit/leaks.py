class Leak(AssertionError):
    pass


def require(holds, otherwise):
    if not holds:
        raise Leak(otherwise)
