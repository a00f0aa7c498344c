"""Clustering files into components by their links, and giving each file its place in one."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise

from echo_node.base.printable import counted
from echo_node.languages import paths
from echo_node.pool.store.build import BuildStep, Outputs, StepVerdict
from echo_node.pool.store.elements import (
    COMPONENT,
    COMPONENTS,
    NEEDS,
    PLACE,
    SUMMARY,
    Component,
    ComponentMember,
    Placement,
    TrackedReader,
)

MAX_UNITS = 200  # With more files than this, folders move as one.
MAX_FILES_UNDIVIDED = 4
UNLINKED = "(unlinked files)"  # Ends the stored name of a group without links. It is never shown.
FOLDER_PULL = 0.5  # Neighbours in the file tree attract, beside the pull of 1 that a link has.


def get_ready() -> Iterator[object]:
    """A chore for an idle moment: importing networkx takes longer than most clusterings."""
    yield import_module("networkx")


def _cluster(reading: TrackedReader, root: str) -> Outputs:
    files = [p for p in reading.unrecorded.subjects(NEEDS) if paths.root_of(p) == root]
    needs = {path: reading.get(NEEDS, path) or [] for path in files}
    if not needs:
        return {}
    users = defaultdict[str, list[str]](list)
    for path, needed in needs.items():
        for each in needed:
            users[each].append(path)
    groups = _name(_groups(needs, users), users)
    homes = {path: name for name, group in groups.items() for path in group}
    outputs: Outputs = {COMPONENTS.key(root): dict(sorted(homes.items()))}
    for name, group in groups.items():
        members = []
        for path in group:
            inside = sum(homes[user] == name for user in users[path])
            members.append(ComponentMember(path, inside, len(users[path]) - inside))
        members.sort(key=lambda member: -member.users_inside - member.users_outside)
        used = {homes[n] for path in group for n in needs[path] if homes.get(n, name) != name}
        outputs[COMPONENT.key(name)] = Component(tuple(members), tuple(sorted(used)))
    return outputs


def _groups(needs: dict[str, list[str]], users: dict[str, list[str]]) -> list[list[str]]:
    if len(needs) <= MAX_FILES_UNDIVIDED:
        return [list(needs)]
    import networkx

    unit_of = {path: path if len(needs) <= MAX_UNITS else paths.parent(path) for path in needs}
    numbers = {unit: number for number, unit in enumerate(sorted(set(unit_of.values())))}
    pulls = defaultdict[tuple[int, int], float](float)

    def pull(one: str, other: str, strength: float) -> None:
        first, second = sorted((numbers[one], numbers[other]))
        pulls[first, second] += strength

    for path, needed in needs.items():
        for each in filter(needs.__contains__, needed):
            pull(unit_of[path], unit_of[each], len(users[each]) ** -0.5)  # All use the utilities.
    for one, other in pairwise(numbers):
        if paths.parent(one) == paths.parent(other):
            pull(one, other, FOLDER_PULL**2)
    for unit in numbers:
        if above := next((f for f in paths.folders_above(unit) if f in numbers), None):
            pull(unit, above, FOLDER_PULL)

    graph: networkx.Graph[int] = networkx.Graph()
    graph.add_nodes_from(numbers.values())
    graph.add_weighted_edges_from((*pair, pulls[pair]) for pair in sorted(pulls))
    communities = networkx.community.louvain_communities(graph, seed=0)
    community_of = {number: min(found) for found in communities for number in found}
    groups = defaultdict[int, list[str]](list)
    for path in needs:
        groups[community_of[numbers[unit_of[path]]]].append(path)
    return list(groups.values())


def _name(groups: list[list[str]], users: dict[str, list[str]]) -> dict[str, list[str]]:
    """Name each group after the deepest folder that it mostly coincides with, or else its hub."""
    sizes = Counter(f for group in groups for path in group for f in paths.folders_above(path))
    named: dict[str, list[str]] = {}
    for group in groups:
        held = Counter(folder for path in group for folder in paths.folders_above(path))
        owned = [f for f in held if 2 * held[f] > max(sizes[f], len(group)) and paths.name_of(f)]
        hub = max(group, key=lambda path: len(users[path]))
        hub = hub if users[hub] else paths.child(paths.parent(hub), UNLINKED)
        named.setdefault(f"{max(owned, key=len)}/" if owned else hub, []).extend(group)
    return named


def _check_cluster(reading: TrackedReader, root: str, outputs: Outputs) -> StepVerdict:
    """The oracle. Fidelity is the share of links inside a component, counted from a half."""
    members = [m for made in outputs.values() if isinstance(made, Component) for m in made.members]
    if len(members) != len(reading.inputs):
        return StepVerdict(0, "a file is in no component, or in two")
    inside = sum(member.users_inside for member in members)
    total = inside + sum(member.users_outside for member in members)
    return StepVerdict(0.5 + 0.5 * inside / total if total else 1)


def _ranks(name: str, reading: TrackedReader) -> dict[str, int]:
    component = reading.get(COMPONENT, name) or Component(())
    return {member.path: rank for rank, member in enumerate(component.members)}


def _place(reading: TrackedReader, path: str) -> Outputs:
    # A file that moves changes its old component, so the map need not be an input.
    name = reading.unrecorded.component_of(path)
    component = reading.get(COMPONENT, name) if name else None
    summary = reading.get(SUMMARY, path)
    if not (name and component and summary):
        return {}
    own = component.members[rank := reading.shared(_ranks, name)[path]]
    if not own.users_inside and not own.users_outside:
        position, words = "leaf", "A leaf of"
    elif own.users_outside > own.users_inside:
        position, words = "gateway", "A gateway to"
    elif rank <= len(component.members) // 5:
        position, words = "core", "At the core of"
    else:
        position, words = "member", "Part of"
    text = (
        f"{summary.headline} {words} the component {name} "
        f"({counted(len(component.members), 'file')}), used by {own.users_inside} inside it and "
        f"{own.users_outside} outside."
    )
    text = "\n".join([text.strip(), *summary.warnings])
    return {PLACE.key(path): Placement(name, position, text)}


CLUSTER = BuildStep("cluster", "Put each linked file in one component", _cluster, _check_cluster)
REFINE = BuildStep("refine", "Give a file its place in its component", _place)
