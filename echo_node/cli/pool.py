"""Making pools, and choosing which the node watches."""

from contextlib import suppress
from pathlib import Path

import click

from echo_node.base.clock import age
from echo_node.base.errors import EchoError, NodeNotRunning
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE, ORANGE_GUARDS, YELLOW
from echo_node.base.printable import counted
from echo_node.cli.command import Group, Output, Section, command
from echo_node.cli.output import fields, stages, table, warn
from echo_node.cli.workspace import open_pool
from echo_node.control import Client, views
from echo_node.control.pool_views import Figures
from echo_node.control.wording import tally
from echo_node.dependencies import inputs
from echo_node.pool import registry
from echo_node.pool.maintenance import update as updates
from echo_node.pool.query import unread
from echo_node.pool.store import spelling
from echo_node.pool.store.pool import find_root


def figure_fields(figures: Figures) -> list[tuple[str, str]]:
    languages = tally(figures["languages"])
    return [
        ("Files", f"{figures['files']:,}" + f" ({languages})" * bool(languages)),
        ("Symbols", f"{figures['symbols']:,}"),
        ("Skipped", tally(figures["skipped"])),
    ]


def _tell_the_node() -> bool:
    """Tell the node that the list of repositories has changed. Return whether one is running."""
    with suppress(EchoError), Client() as client:
        client.repositories()
        return True
    return False


def _index(*, is_genesis: bool) -> Output:
    if is_genesis and (root := find_root(Path.cwd())) in (Path.home().resolve(), Path("/")):
        raise EchoError(f"{root} is no project. Run this inside the repository that you mean.")
    home = Home()  # If its space is in doubt, that is said before any work is done.
    pool = open_pool(create=is_genesis)
    with stages() as progress:
        changes = updates.update(pool, progress)
    with pool.reading() as elements:
        figures = updates.figures(elements)
        languages = unread.unread(elements) if is_genesis else []
    try:
        registry.add(home, pool.root)
    except (EchoError, OSError) as error:
        warn(f"The pool is made, but will not be watched: {error}")
        upkeep = "Once that is mended, `echo-node update` has the node watch it."
    else:
        upkeep = f"{'The node' if _tell_the_node() else home.command('up')} keeps it up to date."
    result = {**figures, **changes}
    if is_genesis:
        pairs = [("Repository", str(pool.root)), *figure_fields(figures)]
        hint = 'Try `echo-node query "how does it start?"` or `echo-node impact SYMBOL`.'
        if inputs.find(pool.root, pool.location.files()).names_any():
            hint += "\n`echo-node pack sync` adds the dependencies, in the versions that you use."
        pairs.append(("Unread", unread.caveat(languages)))
        return Output(result | {"unread": languages}, lambda: fields(*pairs), f"{upkeep}\n{hint}")
    files, made = len(changes["changed"]), changes["regenerated"]
    text = f"{counted(files, 'file')} changed; {counted(made, 'element')} regenerated."
    return Output(result, text if files or made else "Up to date.")


@command(Section.POOL, YELLOW)
def genesis() -> Output:
    """Map the repository you are in, and have the node watch it."""
    return _index(is_genesis=True)


@command(Section.POOL, GREEN)
def update() -> Output:
    """Bring the pool up to date with the files."""
    return _index(is_genesis=False)


@command(Section.POOL, YELLOW)
def init() -> Output:
    """Make an empty pool. `map` does not need it."""
    pool = open_pool(create=True)
    hint = "Fill it with `echo-node map`."
    if pool.is_native():
        hint = "`echo-node update` keeps it fresh."
    folder = pool.location.folder
    return Output({"path": str(folder)}, f"The pool is in {folder}.", hint)


def _repositories() -> list[views.Repository]:
    with suppress(NodeNotRunning), Client() as client:
        return client.repositories()
    return [
        views.Repository(path=path, watched=False, updated=None, pending_vectors=0, problem=None)
        for path in map(str, registry.roots(Home()))
    ]


def _show_repositories(found: list[views.Repository]) -> None:
    rows = ((r["path"], age(r["updated"]) if r["updated"] else "", _state(r)) for r in found)
    table(("Repository", "Updated", "State"), rows, "None. Run `echo-node map` in one.")


@command(Section.POOL, ORANGE, _show_repositories, cls=Group)  # Alone, it counts as `repos list`.
def repos() -> list[views.Repository]:
    """List the repositories that the node watches, or forget one."""
    return _repositories()


@command(repos, GREEN, _show_repositories)
def list_() -> list[views.Repository]:
    """List the watched repositories, with the state of their pools."""
    return _repositories()


def _state(repository: views.Repository) -> str:
    if not repository["watched"]:
        return "waits for `echo-node up`"
    pending = repository["pending_vectors"]
    return repository["problem"] or "watched" + f", {pending:,} vectors to go" * bool(pending)


@command(repos, ORANGE_GUARDS)
@click.argument("path", type=click.Path(path_type=Path), default=".")
def forget(path: Path) -> Output:
    """Stop watching a repository. Its pool stays."""
    home, root = Home(), spelling.on_disk(path)
    root = root if root in registry.roots(home) or not root.exists() else find_root(root)
    registry.remove(home, root)
    _tell_the_node()
    hint = "Its pool stays. If it is in .open_cognition, you may delete that folder."
    return Output({"path": str(root)}, f"Forgot {root}.", hint)
