import gc


def collect_garbage_rarely() -> None:
    """Events make few cycles, and by default the collector would scan them again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
