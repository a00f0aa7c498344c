"""Keeping a pool's history to a share of the pool's size, however many commits pass."""

from collections.abc import Iterator

from echo_node.pool.overlays.inferred import DEFINITIONS
from echo_node.pool.store.elements import SOURCE, SUMMARY, split_key
from echo_node.pool.store.pool import Pool
from echo_node.storage.database import StoreDamaged, StoreError
from echo_node.storage.pillars import PoolStore
from echo_node.storage.pool_history import STATE_BYTES, PastState

# Shares of the space that the pool takes without its history.
LISTED_SHARE = 1 / 5  # For the states that a command lists.
OTHER_SHARE = 1 / 25  # For the rest, which only saves work on a switch back to a branch.
WASTE_SHARE = 1 / 8  # Trimming rewrites the file, so it waits until it can win this much.
LEAST_BYTES = 32 * 1024  # Each share is at least this.


def trim_if_due(pool: Pool) -> None:
    """Trim the history if it has grown. Call this outside a transaction. A full disk defers it."""
    history = pool.store.old
    try:
        with pool.database.reading():
            if history.waste() <= max(WASTE_SHARE * history.used(), LEAST_BYTES):
                return
        trim(pool)
        with pool.alone(), pool.database.reading():
            history.vacuum()
    except StoreDamaged:
        raise
    except StoreError as error:
        import logging  # Every query comes here, and would pay 5 ms for it.

        logger = logging.getLogger(__name__)
        logger.warning("The pool of %s is up to date, but could not shrink. %s", pool.root, error)


def trim(pool: Pool) -> int:
    """Drop the states beyond the budget, and unused objects. Return how many objects went."""
    with pool.writing():
        pool.store.old.drop(list(_excess(pool.store)))
        return pool.store.sweep()


def _is_listed(element: str) -> bool:
    """Whether `pool log` or `script language` shows this element's history."""
    kind, subject = split_key(element)
    return kind in (SOURCE.name, *DEFINITIONS) or (kind == SUMMARY.name and subject.endswith("/"))


def _excess(store: PoolStore) -> Iterator[PastState]:
    """Yield the oldest states, beyond the budget. A state costs what it alone keeps stored."""
    states = list(store.old.states())
    objects, receipts = store.old.object_sizes(), store.old.receipt_sizes()
    current = store.old.used() - sum(objects.values()) - sum(receipts.values())
    for is_listed, share in ((True, LISTED_SHARE), (False, OTHER_SHARE)):
        room = max(share * current, LEAST_BYTES)
        cut = set[str]()  # An element that loses a state loses the older ones, to leave no gap.
        for state in (each for each in states if _is_listed(each.element) == is_listed):
            number, needed = state.transform or 0, {state.hash}
            cost = STATE_BYTES + receipts.get(number, 0)
            if cost <= room and number in receipts and (receipt := store.receipt(number)):
                needed.update(filter(None, receipt.inputs.values()))
            cost += sum(objects.get(found, 0) for found in needed)
            if cost > room or state.element in cut:
                cut.add(state.element)
                yield state
            else:
                room -= cost
                receipts.pop(number, None)
                for found in needed:
                    objects.pop(found, None)
