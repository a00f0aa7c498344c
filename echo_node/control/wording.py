"""How tips and warnings are put into words, the same for the command line, the TUI and agents."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from echo_node.base.clock import age
from echo_node.base.printable import counted, one_line, printable

if TYPE_CHECKING:
    from echo_node.control import views

STALE_WARNING = "Warning: the code that this tip is about differs in this checkout"
DUPLICATED = (
    "{} runs in two places, since its home was copied, and the two keep displacing each other. On "
    "the copy, stop the node, move its home aside, and join with a new ticket."
)

BYLINE = re.compile(r"[(\[]from .{0,200}?, tip ([0-9a-f]{8})\b")  # In brackets, it yields the id.

_BELIEFS = {
    "supported": "a tool's result or a person's word bears it out",
    "unverified": "nothing that was observed bears it out",
    "contradicted": "as much speaks against it as for it",
}
_RECORDS = {
    "found": "founding record",
    "admit": "admission",
    "revoke": "revocation",
    "leave": "departure",
    "retract": "retraction",
    "supersede": "supersession",
    "pack": "published pack",
    "withdraw": "withdrawal",
    "holding": "report on a pack",
}
BY_A_PERSON = "A person wrote it."  # The one claim that `tip add` signs as its evidence.
OVERRULED = "It suspects this tip, and a person here has overruled it."
_SOURCES = {"tool": "a tool's result", "person": "a person's word", "read": "only read"}


def byline(tip: views.Tip) -> str:
    words = f"from {one_line(tip['author_name'], 40)}, tip {tip['id'][:8]}"
    words += ", of a followed collection" * (tip["state"] == "followed")
    words += ", private" * bool(tip.get("private"))
    words += ", published by policy" * bool(tip["policy"])
    return words + f". {STALE_WARNING}" * (tip["state"] == "stale")


def versioned(pack: Mapping[str, object]) -> str:
    return f"{pack['name']}@{pack['version']}"


def origin(pack: views.Manifest, commit_digits: int | None = None) -> tuple[str, str]:
    """Return what a pack is bound to, as a label and a value."""
    if pack["package"]:
        release = f"{pack['package']} {pack['version']} ({pack['ecosystem']})"
        return "Release", release + ", edited or installed from a path" * pack["dirty"]
    commit = (pack["commit"] or "none")[:commit_digits]
    return "Commit", commit + " with uncommitted changes" * pack["dirty"]


def holders(pack: views.Pack) -> str:
    names = ", ".join(pack["holders"])
    return f"{names} ({pack['online']} online)" if names else "nobody"


def tally(counts: Mapping[str, int]) -> str:
    """List the counts that are not zero, as in "3 python, 1 go"."""
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def votes(tip: views.TipDetail) -> str:
    return "{helped} helped, {harmed} harmed".format_map(tip["votes"])


def quoted(tip: views.Tip) -> str:
    return f"{tip['id'][:8]} {one_line(tip['text'], 200)}"


def is_held(tip: views.TipDetail) -> bool:
    """Whether a tip is the mesh's, a collection's or private, and so is no proposal."""
    return bool(tip["history"] or tip.get("collection") or tip.get("private"))


def release_question(tip: views.TipDetail) -> str:
    """Ask whether to overrule screening. Blank lines are closed up, as they could hide the rest."""
    question = "Let this node's agents have it?" if is_held(tip) else "Publish it anyway?"
    return f"{' '.join(tip['text'].split())}\n\n{tip['reason']} {question}"


def _why_matched(match: views.Reason) -> str:
    subject, words = f"“{one_line(match['subject'])}”", ", ".join(match["words"])
    if match["score"] < match["threshold"]:  # As without the model.
        return f"{subject} by its words alone: {words}"
    shared = f"; shared words: {words}" if words else ""
    return f"{subject} scores {match['score']:.2f} and needs {match['threshold']:.2f}{shared}"


def _origin(tip: views.TipDetail) -> str:
    if not (origin := tip.get("origin")):
        return ""
    licence = origin["licence"] or "no stated licence"
    return one_line(f"The collection {tip['collection']}, entry {origin['entry'][:8]}, {licence}")


def marks(tip: views.Tip) -> list[str]:
    """List what sets a tip apart from one that the mesh wrote."""
    is_kept = tip.get("collection") and not tip["followed"]
    origin = [one_line(f"from {tip['collection']}", 40)] if is_kept else []
    return ["private"] * bool(tip.get("private")) + origin


def facts(tip: views.TipDetail) -> list[tuple[str, str]]:
    """List what is known of a tip, as labels and texts. A text may be empty."""
    history = (
        f"{step['time'][:10]} {step['time'][11:16]} UTC, {one_line(step['author_name'])}: "
        + step["event"]
        for step in tip["history"]
    )
    anchors = (
        one_line(anchor["target"])
        + (f" (differs in {one_line(', '.join(anchor['stale_in']))})" * bool(anchor["stale_in"]))
        for anchor in tip["anchors"]
    )
    policy, successors = tip["policy"], tip["replaced_by"]
    is_conflict = len(successors) > (tip["state"] == "superseded")
    has_votes = (tip["history"] or tip.get("private") or tip["state"] == "followed") and tip["text"]
    return [
        ("Reason", tip["reason"] or ""),
        ("Screening", OVERRULED if tip["suspect"] and is_held(tip) and not tip["reason"] else ""),
        ("Tags", one_line(", ".join(tip["tags"]))),
        ("Repository", one_line(tip["scope"]["name"]) if tip["scope"] else ""),
        ("Author", f"{one_line(tip['author_name'])} ({tip['author']})"),
        ("Written by", "a person" * (plain_origin(tip) == BY_A_PERSON)),
        ("Private", "It stays on this node until `tip publish`." * bool(tip.get("private"))),
        ("Origin", _origin(tip)),
        ("Policy", f"Published for {one_line(policy)}, with no review" if policy else ""),
        ("Matches", "\n".join(map(_why_matched, tip["matches"]))),
        ("Before", "\n".join(map(one_line, tip["when_command"]))),
        ("Paths", "\n".join(map(one_line, tip["when_path"]))),
        ("Source", "\n".join(map(one_line, tip["sources"]))),
        ("Anchors", "\n".join(anchors)),
        ("Belief", tip["belief"] if tip["text"] and not plain_origin(tip) else ""),
        ("Votes", f"{votes(tip)}; relevance {tip['relevance']:.2f}" if has_votes else ""),
        ("Replaces", "\n".join(map(quoted, tip["replaces"]))),
        ("In conflict" if is_conflict else "Replaced by", "\n".join(map(quoted, successors))),
        ("History", "\n".join(history)),
    ]


def plain_origin(tip: views.TipDetail) -> str | None:
    """Say that a person wrote the tip, or that it was imported, if there is no more to trace."""
    claims = {claim["text"] for each in tip["evidence"] for claim in each["claims"]}
    if claims == {BY_A_PERSON}:
        return BY_A_PERSON
    if tip["sources"] and not tip["evidence"] and is_held(tip):
        return one_line(f"It was imported from {', '.join(tip['sources'])}.")
    return None


def chain(tip: views.TipDetail) -> Iterator[str]:
    """Yield indented lines that trace a tip from belief to evidence to claim to observation."""
    plain = plain_origin(tip)
    yield plain or f"Belief: {tip['belief']}, since {_BELIEFS.get(tip['belief'], '')}."
    for evidence in () if plain else tip["evidence"]:
        stance, score = "for" if evidence["supports"] else "against", evidence["score"]
        origin = "" if score is None else f", from a run that scored {score:.2f}"
        yield f"  Evidence {stance}: {one_line(evidence['kind'])}{origin}"
        for claim in evidence["claims"]:
            source = _SOURCES.get(claim["source"], "of unknown source")
            yield f"    Claim ({source}): {one_line(claim['text'])}"
            if seen := claim["observation"]:
                yield f"      Observed in run {seen['run'][:8]}, step {seen['step']}:"
                lines = [line for line in printable(seen["text"]).split("\n") if line.strip()]
                yield from (f"        {line}" for line in [*lines[:1], *lines[1:][-3:]])
    if any(tip["votes"].values()):
        yield f"  Votes: {votes(tip)}"


def given_text(tip: views.GivenTip) -> str:
    gone = "was retracted" if tip["state"] == "retracted" else "is not on this node"
    return tip["text"] or f"(This tip {gone}.)"


def given_facts(tip: views.GivenTip) -> list[tuple[str, str]]:
    """List why a run was given a tip and what came of it, as labels and texts."""
    then = "\n".join(f"Step {each['step']}: {each['text']}" for each in tip["then"])
    return [
        ("Why", f"Step {tip['step']}: {one_line(tip['why'][:1].upper() + tip['why'][1:])}."),
        ("Then", then or "Nothing was run or edited."),
        ("State", tip["state"] if tip["text"] and tip["state"] != "active" else ""),
        ("Vote", tip["vote"] or ""),
    ]


def doubts(proposal: views.Proposal) -> Iterator[str]:
    for near in proposal["neighbours"]:
        yield f"Possible {near['relation']} ({near['similarity']:.2f}): {quoted(near)}"
    if quality := proposal["quality"]:
        parts = ", ".join(f"{name} {value:.2f}" for name, value in quality["parts"].items())
        yield f"Quality {quality['score']:.2f} ({parts})"
    if is_disputed(proposal):
        yield "The views disagree strongly, so only you can decide on it."


def is_disputed(proposal: views.Proposal) -> bool:
    return bool((judgement := proposal.get("judgement")) and judgement["disputed"])


def opinions(proposal: views.Proposal) -> Iterator[str]:
    if judgement := proposal.get("judgement"):  # A node of an earlier release sends none.
        yield "Chance that you keep it: {chance:.0%}, by the {judge}".format_map(judgement)
        by_view = (f"{view} {chance:.0%}" for view, chance in judgement["opinions"].items())
        yield f"Views: {', '.join(by_view)}"


def records_by_kind(counts: dict[str, int]) -> str:
    """Count records in words, as in "3 tips, 1 retraction"."""
    return ", ".join(counted(count, _RECORDS.get(kind, kind)) for kind, count in counts.items())


def place_of(found: views.Handoff) -> str:
    return " ".join(filter(None, [found["branch"], (found["head"] or "")[:10]]))


def pushing_text(state: views.Pushing) -> str:
    commits, files = state["unpushed_commits"], state["uncommitted_files"]
    unpushed = (
        f"{counted(commits, 'commit')} unpushed" if state["has_remote"] else "it has no remote"
    )
    lacks = [unpushed] * bool(commits) + [f"{counted(files, 'file')} uncommitted"] * bool(files)
    return "yes" if state["pushed"] else f"no, {' and '.join(lacks)}"


def touched_text(symbol: views.Touched) -> str:
    return "{path}::{symbol} ({change})".format_map(symbol)


def check_text(check: views.Check) -> str:
    result = "passed" if check["passed"] else "failed"
    symptom = f": {one_line(check['symptom'], 120)}" if check["symptom"] else ""
    since = ", before the last edit" * check["edited_since"]
    return f"`{one_line(check['command'], 120)}` {result}{since}{symptom}"


def handoff_text(found: views.Handoff) -> str:
    # A node of an earlier release sends none of the fields that `get` reads.
    check, pushing, left_out = found.get("last_check"), found.get("pushing"), found.get("left_out")
    symbols = [*map(touched_text, found.get("symbols", []))]
    sections = {
        "Tasks": [f"{t['text']} ({t['agent']}, {age(t['time'])})" for t in found["tasks"]],
        "Decisions": found.get("decisions", []),
        "Touched": [*found.get("files", []), *symbols, *[f"{left_out} more"] * bool(left_out)],
        "Hotspots": ["{path} ({state}, {heat:.2f})".format_map(h) for h in found["hotspots"]],
        "Functions": ["{path}: {signature}".format_map(f) for f in found["functions"]],
        "State": [f"Last check: {check_text(check)}"] if check else [],
        "Next actions": found["next_actions"],
    }
    if pushing and any(sections.values()):
        sections["State"].append(f"Pushed: {pushing_text(pushing)}")
    lines = [f"# Handoff: {found['repository']} {place_of(found)}".strip()]
    for heading, entries in sections.items():
        if entries:
            lines += ["", f"## {heading}", *(f"- {one_line(entry)}" for entry in entries)]
    return "\n".join(lines if lines[1:] else [*lines, "", "No work has been seen here yet."])
