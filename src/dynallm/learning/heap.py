"""A priority queue for kernels, in which an item's priority can be raised. `heapq` would need to allocate."""

from typing import NamedTuple

import numpy as np

from dynallm.compiled import Floats, Ints, inner


class Heap(NamedTuple):
    """A binary max-heap of items, in the slots from 1 on. An item that is not queued has the slot 0."""

    items: Ints
    slot: Ints
    priority: Floats
    size: Ints

    @classmethod
    def empty(cls, items: int) -> Heap:
        """Returns a queue for the items 0 to `items - 1`."""
        return cls(np.zeros(items + 1, np.int64), np.zeros(items, np.int64), np.zeros(items), np.zeros(1, np.int64))


@inner
def raise_to(heap: Heap, item: int, priority: float) -> None:
    """Queues an item, or raises its priority if that is lower."""
    slot = heap.slot[item]
    if not slot:
        slot = heap.size[0] = heap.size[0] + 1
    elif heap.priority[item] >= priority:
        return
    heap.priority[item] = priority
    while slot > 1 and heap.priority[heap.items[slot // 2]] < priority:
        heap.items[slot] = heap.items[slot // 2]
        heap.slot[heap.items[slot]] = slot
        slot //= 2
    heap.items[slot], heap.slot[item] = item, slot


@inner
def pop(heap: Heap) -> int:
    """Removes and returns the item of highest priority."""
    top, last = heap.items[1], heap.items[heap.size[0]]
    heap.size[0] -= 1
    slot = 1
    while 2 * slot <= heap.size[0]:
        child = 2 * slot
        child += child < heap.size[0] and heap.priority[heap.items[child + 1]] > heap.priority[heap.items[child]]
        if heap.priority[heap.items[child]] <= heap.priority[last]:
            break
        heap.items[slot] = heap.items[child]
        heap.slot[heap.items[slot]] = slot
        slot = child
    heap.items[slot], heap.slot[last] = last, slot
    heap.slot[top] = 0
    return int(top)
