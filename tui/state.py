"""The state that all pages share: the ways to the node, and what it last said of itself."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from echo_node.base.boundary import Boundary
from echo_node.base.git import worktree_around
from echo_node.base.home import Home
from echo_node.control import views
from echo_node.tui.commands import Commands
from echo_node.tui.link import NodeLink


@dataclass(slots=True)
class AppState:
    home: Home
    link: NodeLink
    commands: Commands
    page_keys: dict[str, str]  # Each page's name, and the key that opens it.
    here: str | None  # The repository in which the TUI was opened.
    keys: dict[str, str] = field(default_factory=dict)  # By id, as they are shown.
    status: views.Status | None = None
    waiting: int = 0  # The number of items that wait for review.
    paused: int = 0  # Agents, on any machine.
    mapped: list[str] = field(default_factory=list)  # The repositories that the node watches.
    recent: str | None = None  # The repository of the last job.
    trouble: str | None = None  # Why the node cannot be reached.
    drafts: dict[str, str] = field(default_factory=dict)

    def pools(self, first: str | None = None) -> list[str]:
        """List the mapped repositories, led by `first`, the last job's, and the one we are in."""
        leaders = first, self.recent, self.here
        return sorted(self.mapped, key=lambda root: ([root != each for each in leaders], root))

    def repositories(self) -> list[str]:
        """List the one we are in, even if it is not mapped, and then the mapped ones."""
        return list(dict.fromkeys(filter(None, [self.here, *self.pools()])))


def repository_here(home: Home) -> str | None:
    """Return the repository around the working folder, unless it is another space's."""
    with suppress(OSError):  # The working folder may be gone.
        root = worktree_around(Path.cwd())
        if root and not Boundary(home).objection(root):
            return str(root)
    return None
