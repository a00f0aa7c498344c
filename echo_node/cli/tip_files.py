"""Importing tips from files, and watching those files."""

import codecs
from collections import Counter, defaultdict
from pathlib import Path

import click

from echo_node.base.clock import age
from echo_node.base.errors import EchoError
from echo_node.base.git import worktree_around
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, ORANGE, ORANGE_CONTENT
from echo_node.base.printable import counted, one_line
from echo_node.cli.command import Output, command
from echo_node.cli.connection import connect, warn_without_model
from echo_node.cli.output import at_terminal, note, say, stages, table, warn
from echo_node.cli.tips import suspect_option, tip
from echo_node.control import Client, views
from echo_node.control.client import require_same_space
from echo_node.tips.files import FORMATS, format_of
from echo_node.tips.files.places import is_claude_memory
from echo_node.tips.files.rows import LeftOut, Rejection, Row

ROWS_PER_CALL = 64  # Each call is one commit, and one step of the progress bar.
SHOWN_REJECTIONS = 20
SHOWN_PLACES = 5  # For each reason to leave something out.


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name an encoding such as utf-8, cp1252 or mac-roman") from None
    return codecs.lookup(name).name


@command(tip, ORANGE_CONTENT)
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path), required=False)
@click.option(
    "--format",
    "kind",
    type=click.Choice(FORMATS),
    help="What the file holds. Default: by its name or content.",
)
@click.option(
    "--encoding",
    type=_encoding,
    metavar="NAME",
    help="Its character set. Default: UTF-8 or UTF-16.",
)
@click.option(
    "--repo/--global",
    "scoped",
    default=None,
    help="Whether the tips are only for the repository around the file. Default: yes for Markdown.",
)
@click.option(
    "--sync/--no-sync",
    default=None,
    help="Whether tips are replaced and retired as the file changes. Default: yes for Markdown.",
)
@click.option("--watch", is_flag=True, help="Have the node import it again whenever it changes.")
@click.option("--memory", is_flag=True, help="Propose Claude Code's notes on this repository.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--force", is_flag=True, help="Add retracted and quarantined tips too.")
@suspect_option
@click.option("--private", is_flag=True, help="Keep the new tips on this node.")
def import_(
    file: Path | None,
    kind: str | None,
    encoding: str | None,
    scoped: bool | None,
    sync: bool | None,
    watch: bool,
    memory: bool,
    dry_run: bool,
    force: bool,
    allow_suspect: bool,
    private: bool,
) -> Output:
    """Publish the tips in a Markdown, JSON Lines, JSON or CSV file.

    FILE may be a folder, such as `.`, for all of its rule files: AGENTS.md, CLAUDE.md, Cursor's
    rules and the like. A FILE of `-` is standard input.
    """
    from echo_node.tips.files.reading import kind_of, text_of

    path = file or _memory_here(memory)
    is_stream = path == Path("-") or (path.exists() and not path.is_file() and not path.is_dir())
    memory = memory or any(map(is_claude_memory, (path.resolve(), path.resolve().parent)))
    needs_node = bool(sync or watch or memory or path.is_dir())
    if needs_node and (is_stream or sync is False):
        raise click.UsageError(
            "A folder, --sync, --watch and --memory keep tips in step with "
            "files, so they do not go with a stream or with --no-sync."
        )
    if not is_stream:
        require_same_space(Home(), path)
    client, text = connect(), None
    kind = "markdown" if memory or path.is_dir() else kind or format_of(path)
    if not kind or is_stream:
        kind = kind_of(path, text := text_of(path, encoding), kind)
    repo = _repository(path, kind, scoped, memory)
    if needs_node or (kind == "markdown" and sync is None and not is_stream):
        if at_terminal():
            note(f"Importing {path}…")
        result = client.import_tips(
            path,
            repo=repo,
            kind=kind,
            encoding=encoding,
            memory=memory,
            force=force,
            dry_run=dry_run,
            watch=watch,
            allow_suspect=allow_suspect,
            private=private,
        )
    elif allow_suspect:
        raise click.UsageError("--allow-suspect takes a file that is kept in step. Add --sync.")
    else:
        text = text_of(path, encoding) if text is None else text
        result = _add(client, path, text, kind, repo, force, dry_run, private)

    def show() -> None:
        _show(result, memory, dry_run)
        if repo and scoped is None:
            cure = "`--global` makes tips apply everywhere."
            note(f"They apply to the repository in {repo}. {cure}")
        if watch and not dry_run:
            note("The node now watches it, even after a restart. See `echo-node tip watched`.")
        if result["added"] and not dry_run:
            warn_without_model(client)

    return Output(result, show)


def _memory_here(memory: bool) -> Path:
    from echo_node.tips.files.claude_memory import folder_of

    if not memory:
        raise click.UsageError("Name a FILE, or `.` for all of this repository's rule files.")
    if not (root := worktree_around(Path.cwd())):
        raise EchoError(
            "This folder is in no repository. Run this in one, or name the notes' folder."
        )
    return folder_of(root)


def _repository(path: Path, kind: str, scoped: bool | None, memory: bool) -> Path | None:
    from echo_node.tips.files.claude_memory import project_of

    is_folder = path.is_dir() or (memory and not path.is_file())
    folder = (path if is_folder else path.parent).resolve()
    root = worktree_around((project_of(folder) or Path.cwd()) if memory else folder)
    if scoped is None:
        return root if kind == "markdown" else None
    return (root or Path.cwd()) if scoped else None


def _add(
    client: Client,
    path: Path,
    text: str,
    kind: str,
    repo: Path | None,
    force: bool,
    dry_run: bool,
    private: bool,
) -> views.Imported:
    """Add the tips of a file or a stream that is not kept in step."""
    from echo_node.tips.files.reading import entries

    found, file = entries(path, text, kind, force), str(path)
    rows = [each for each in found if isinstance(each, Row)]
    for row in rows if private else ():
        row.draft["private"] = True
    rejected = [each for each in found if isinstance(each, Rejection)]
    added: dict[str, Row] = {}
    others: Counter[str] = Counter()
    with stages() as progress:
        for start in range(0, len(rows), ROWS_PER_CALL):
            progress("Importing", start, len(rows))
            some = rows[start : start + ROWS_PER_CALL]
            drafts = (row.draft for row in some)
            results = client.add_tips(drafts, repo=repo, force=force, dry_run=dry_run)
            for row, result in zip(some, results, strict=True):
                if result["reason"]:
                    rejected.append(Rejection(row.line, result["reason"]))
                elif result["outcome"] != "added":
                    others[result["outcome"]] += 1
                elif added.setdefault(result["id"] or "", row) is not row:
                    others["duplicate"] += 1  # In a dry run, the node forgets earlier calls.
    return {
        "added": len(added),
        "private": sum("private" in row.draft for row in added.values()),
        "duplicates": others["duplicate"],
        "retracted": others["retracted"],
        "rejected": [{"file": file, "line": e.line, "reason": e.reason} for e in sorted(rejected)],
        "left_out": [
            {"file": file, "line": each.line, "reason": each.reason, "text": each.text}
            for each in found
            if isinstance(each, LeftOut)
        ],
        "changes": [
            {
                "change": "added",
                "id": key,
                "text": row.draft["text"],
                "file": file,
                "line": row.line,
            }
            for key, row in added.items()
        ],
        "files": [file],
        "proposed": 0,
        "superseded": 0,
        "retired": 0,
    }


def _show(result: views.Imported, memory: bool, dry_run: bool) -> None:
    def place(part: views.Unused | views.ImportedTip) -> str:
        return f"{part['file']}:{part['line']}" if len(result["files"]) > 1 else str(part["line"])

    for each in result["changes"]:
        if each["line"] is None:
            say(f"{each['change'].capitalize()}: {one_line(each['text'], 200)}")
        elif dry_run:
            say(f"{place(each)}: {' '.join(each['text'].split())}")
    rejected = result["rejected"]
    for part in rejected[:SHOWN_REJECTIONS]:
        warn(f"{part['file']}:{part['line']}: {part['reason']}")
    if len(rejected) > SHOWN_REJECTIONS:
        warn(f"…and {len(rejected) - SHOWN_REJECTIONS:,} more, which `--json` lists.")
    say(_summary(result, memory, dry_run))
    by_reason = defaultdict(list)
    for part in result["left_out"]:
        by_reason[part["reason"]].append(part)
    for reason, parts in by_reason.items():
        shown = len(parts) if dry_run else SHOWN_PLACES
        where = ", ".join(map(place, parts[:shown]))
        more = f" and {len(parts) - shown:,} more, which `--dry-run` lists" if parts[shown:] else ""
        say(f"Left out {reason}, at {'' if len(result['files']) > 1 else 'line '}{where}{more}.")
    if private := result.get("private"):
        note(f"Private: {private:,}. `echo-node tip publish` shares them.")
    if result["retracted"]:
        note(f"Skipped {counted(result['retracted'], 'retracted tip')}. `--force` revives them.")
    if any(each["change"] == "left" for each in result["changes"]):
        cause = "you kept them" if memory else "another member wrote them"
        note(f"Those that are left have gone from the file, but {cause}. See `tip retract`.")
    if result["proposed"] and not dry_run:
        note("They wait for you in `echo-node review`.")


def _summary(result: views.Imported, memory: bool, dry_run: bool) -> str:
    verbs = ("Would propose", "Proposed") if memory else ("Would add", "Added")
    new, files = result["added"] + result["proposed"], len(result["files"])
    counts = {
        "superseded": result["superseded"] or None,
        "retired": result["retired"] or None,
        "already known": result["duplicates"],
        "rejected": len(result["rejected"]),
    }
    rest = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None)
    origin = f" from {files:,} files" if files > 1 else ""
    return f"{verbs[not dry_run]} {counted(new, 'tip')}{origin}; {rest}."


def _show_watched(watched: list[views.WatchedFile]) -> None:
    rows = (
        [
            each["path"],
            age(each["imported"]) if each["imported"] else "",
            each["problem"] or "In step",
        ]
        for each in watched
    )
    table(
        ["Path", "Read", "State"], rows, "Nothing is watched. Try `echo-node tip import . --watch`."
    )


@command(tip, GREEN, _show_watched)
def watched() -> list[views.WatchedFile]:
    """List what the node imports whenever it changes."""
    return connect().watched_files()


@command(tip, ORANGE, "Stopped watching {path}. Its tips stay.")
@click.argument("path", type=click.Path(path_type=Path))
def unwatch(path: Path) -> views.WatchedFile:
    """Stop importing a file or a folder when it changes."""
    return connect().unwatch_file(path)
