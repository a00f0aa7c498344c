"""What an upgrade of a pack would break, in the repository and in its other packs."""

from contextlib import suppress

from echo_node.base.errors import EchoError
from echo_node.base.progress import Progress
from echo_node.control.pool_views import PackDiff
from echo_node.packs.format.container import PackFile
from echo_node.packs.importing import try_out
from echo_node.packs.upgrade.comparing import Comparison
from echo_node.packs.upgrade.versions import users_of, version_in
from echo_node.pool.maintenance.update import building
from echo_node.pool.store.elements import DOCKED
from echo_node.pool.store.pool import Pool


class _TriedOut(Exception):
    """Raised to roll back the transaction in which the packs were imported."""


def diff(
    pool: Pool, name: str, old: PackFile | None, new: PackFile, progress: Progress
) -> PackDiff:
    """Try both packs on our code and our other packs, and change nothing.

    `old` defaults to the imported one.
    """
    with suppress(_TriedOut), building(pool, progress) as build:
        elements, root = build.elements, f"{name}:"
        if old:
            try_out(build, old, name, progress)
        if not (docked := elements.get(DOCKED, name)):
            raise EchoError(f"This pool has no pack {name!r}. See `echo-node pack docked`.")
        users = users_of(elements, root)
        before = version_in(elements, root, users, progress)
        try_out(build, new, name, progress)
        after = version_in(elements, root, users, progress)
        changes, broken, may_break = Comparison(elements, root, before, after).result()
        result = PackDiff(
            name=name,
            old=docked.version,
            new=new.manifest.version,
            files=len(users),
            broken=broken,
            may_break=may_break,
            changes=changes,
        )
        raise _TriedOut
    return result
