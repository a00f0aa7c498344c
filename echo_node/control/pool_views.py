"""What the pool's commands return with `--json`. Later releases only add to these."""

from typing import Any, NotRequired, TypedDict


class Figures(TypedDict):
    files: int
    symbols: int
    root: str
    languages: dict[str, int]
    skipped: dict[str, int]  # By reason.


class Changes(TypedDict):
    changed: list[str]  # Paths.
    regenerated: int  # Elements.


class Stale(TypedDict):
    element: str
    because: str  # The input that changed, or is stale itself.


class PoolStatus(Figures):
    path: str
    head: str | None
    up_to_date: bool
    added: list[str]
    modified: list[str]
    deleted: list[str]
    stale: list[Stale]  # An update regenerates these at most.
    stale_overlays: list[Stale]  # These wait for a new report.
    skipped_files: dict[str, str]  # With the reason.
    syntax_errors: list[str]
    broken: dict[str, list[str]]  # Imports and links that lead nowhere, by file.
    resolved: int
    unresolved: int
    possible: int  # Those of the unresolved that `impact` lists by their names.


class Input(TypedDict):
    element: str
    hash: str | None  # None if it was looked for and was not there.


class Receipt(TypedDict):
    id: str
    goal: str
    objective: str
    subject: str
    inputs: list[Input]
    outputs: list[Input]
    verdict: str  # passed, partial or failed
    fidelity: float
    note: str
    time: str


class Element(TypedDict):
    element: str
    hash: str
    status: str  # valid, stale or superseded
    time: str
    commit: str | None  # The first HEAD under which it was current.
    receipt: Receipt | None  # None for what was observed, such as a source.


class InferredSummary(TypedDict):
    path: str
    text: str
    inferred: bool  # Always: a model wrote it.
    model: str
    fidelity: float
    refined: bool  # Whether it has had the top-down pass.
    stale: bool


class InferredStructure(TypedDict):
    path: str
    inferred: bool  # Always: a model read it.
    model: str
    stale: bool
    definitions: list[dict[str, Any]]  # Each has a name, a kind and a line.
    imports: list[dict[str, Any]]  # Each has a name and a line.
    missed: list[list[int]]  # The first and last line of each piece that got no usable reply.


class Shown(TypedDict):
    path: str
    symbol: str | None
    hash: str
    text: str
    facts: dict[str, Any]
    overlays: dict[str, Any]
    inferred: NotRequired[InferredSummary]
    structure: NotRequired[InferredStructure]


class Problem(TypedDict):
    check: str  # database, hashes, receipts, reverse index or grounding
    detail: str


class Verified(TypedDict):
    ok: bool
    objects: int
    receipts: int
    problems: list[Problem]
    repair: str | None


class Groomed(TypedDict):
    repaired: int
    lost: list[str]  # What people had added, and has to be added again.
    dropped: int
    bytes_before: int
    bytes_after: int


class Affected(TypedDict):
    path: str
    symbol: str | None
    depth: int
    kind: str  # How it uses `via`.
    line: int | None
    via: str
    inferred: NotRequired[bool]  # Set on a possible use that rests on a model's reading.


class BlastRadius(TypedDict):
    target: str
    affected: list[Affected]
    possible: list[Affected]  # Uses of a name that could not be resolved, and so may mean it.
    tests: list[str]
    more: bool  # Whether a greater depth would add any.
    unread: list[str]  # The languages present that are not understood.
    inferred: NotRequired[bool]  # Set if the target is a definition that a model read.


class Shared(TypedDict):
    path: str
    symbol: str | None
    depths: list[int]  # From A, and from B.
    first: bool  # Whether the two meet here, and not only through another shared one.


class Meet(TypedDict):
    shared: list[Shared]  # Deepest first.


class Join(TypedDict):
    kind: str  # symbol, file, component, folder, pack or repository
    path: str
    symbol: str | None
    files: int
    summary: str


class Item(TypedDict):
    path: str
    symbol: str | None
    hash: str
    text: str
    lines: list[int] | None  # The first and the last.
    level: str  # symbol, file, folder, component or repository
    reached: str  # anchor, up, down, sideways, or an overlay's name
    score: float
    pack: NotRequired[str]  # Set on a pack's text, which was only read and never verified.
    inferred: NotRequired[bool]  # Set if a model, and no parser, found its symbol.


class QuotedTip(TypedDict):
    id: str
    text: str
    author_name: str


class Angle(TypedDict):
    components: list[str]
    overlays: list[str]


class Context(TypedDict):
    tokens: int
    items: list[Item]
    tips: list[QuotedTip]
    span: list[str]
    angle: Angle


class Overlay(TypedDict):
    name: str
    built_in: bool
    files: int
    stale: int


class Insight(TypedDict):
    id: str
    title: str
    concerns: list[dict[str, Any]]  # Each has a path, symbols and a reason.


class InterfaceChange(TypedDict):
    path: str
    symbol: str
    kind: str  # added, removed, compatible, may_break or breaking
    reason: str
    before: str | None
    after: str | None


class Breakage(TypedDict):
    path: str
    symbol: str | None
    line: int | None
    uses: str
    reason: str


class PackDiff(TypedDict):
    name: str
    old: str  # The versions.
    new: str
    files: int  # How many use the pack.
    changes: list[InterfaceChange]
    broken: list[Breakage]  # What can be shown to break, in the repository and in other packs.
    may_break: list[Breakage]


SyncedDependency = TypedDict(
    "SyncedDependency",
    {
        "name": str,
        "version": str | None,
        "ecosystem": str,  # pypi, npm, cargo or go
        "pack": str,  # Its name in the pool.
        "from": str | None,  # kept, mesh or installed
        "docked": int,  # The references that lead into it.
        "missing": str | None,  # Why it is from nowhere.
        "notes": list[str],
    },
)


class SyncedUpgrade(TypedDict):
    pack: str
    old: str
    new: str
    broken: list[Breakage]
    may_break: list[Breakage]


class Synced(TypedDict):
    dependencies: list[SyncedDependency]
    read: list[str]  # The environments and files.
    removed: list[str]
    published: list[str]
    upgrades: list[SyncedUpgrade]
    unknown: list[str]  # What the code imports, and none of those names.
    problems: list[str]  # With what could not be read.
