"""Progress bars, shown where a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def is_wanted(progress: bool | None) -> bool:
    """None means: on a terminal or in a notebook."""
    if progress is not None:
        return progress
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(
    label: str, total: int, progress: bool | None, is_even: bool = True
) -> Iterator[Callable[[int], object]]:
    """Yield a function that takes the count done so far. A quick job shows nothing. The time left is
    shown only where the steps are even."""
    if not is_wanted(progress):
        yield lambda done: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, " + (
        "{remaining} left" if is_even else "{n} of {total} done"
    )
    with tqdm(desc=label, total=total, delay=0.5, leave=False, bar_format=layout) as bar:
        yield lambda done: bar.update(done - bar.n)
