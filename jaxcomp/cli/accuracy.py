"""What a reader needs beside an accuracy, which alone can hide that a class is never found."""

import numpy as np

_MOST_CLASSES = 20


def majority(y: np.ndarray) -> str:
    """The accuracy of the commonest label."""
    classes, sizes = np.unique(y, return_counts=True)
    return f"Always answering {classes.tolist()[sizes.argmax()]!r} gives {sizes.max() / len(y):.2%}"


def in_context(predicted: np.ndarray, y: np.ndarray) -> str:
    """Lines with the majority's share, each class's recall, and a remedy for a neglected class."""
    classes, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    names, found = classes.tolist(), np.bincount(codes[predicted == y], minlength=len(classes))
    recalls = found / sizes
    shown = np.sort(np.argsort(recalls, kind="stable")[:_MOST_CLASSES])
    which = "each class" if len(shown) == len(names) else f"the {len(shown)} worst classes"
    width = max(len(str(names[k])) for k in shown)
    lines = [majority(y), f"Recall of {which}:"]
    lines += [
        f"  {names[k]!s:{width}}  {recalls[k]:7.2%}  ({found[k]:,} of {sizes[k]:,})" for k in shown
    ]
    neglected = np.flatnonzero((recalls < 0.5) & (2 * sizes <= sizes.max()))
    if len(neglected):
        k = neglected[recalls[neglected].argmin()]
        times = round(sizes.max() / sizes[k])
        lines.append(
            f"Class {names[k]!r} is rare and mostly missed. To give it as much weight as the "
            f"largest, fit a file that has each of its rows {times:,} times."
        )
    return "\n".join(lines)
