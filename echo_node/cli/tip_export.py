"""Exporting tips to a file."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from echo_node.base.errors import EchoError
from echo_node.base.files import require_folder_of, write_durably
from echo_node.base.permissions import ORANGE
from echo_node.base.printable import counted, printable
from echo_node.cli.command import Output, command
from echo_node.cli.connection import connect
from echo_node.cli.output import note
from echo_node.cli.tips import here_option, tip
from echo_node.tips.files import FORMATS, format_of


@command(tip, ORANGE)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.option(
    "--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="The same as FILE."
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(FORMATS),
    help="What to write. Default: by the file's name, or jsonl.",
)
@click.option("--tag", "-t", help="Only the tips with this tag.")
@here_option
@click.option("--only-repo", is_flag=True, help="As --repo, and leave out general tips too.")
@click.option("--private", is_flag=True, help="Include private tips.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(
    file: Path | None,
    output: Path | None,
    kind: str | None,
    tag: str | None,
    repo: bool,
    only_repo: bool,
    private: bool,
    force: bool,
    as_json: bool,
) -> Iterator[Output]:
    """Write out tips, in a form that `tip import` reads.

    Without FILE, they go to standard output. Markdown is for people and agents to read, so it has
    only the active tips.
    """
    from echo_node.tips.files.writing import write

    file = None if (file or output) in (None, Path("-")) else file or output
    kind = kind or (format_of(file) if file else "json" if as_json else None) or "jsonl"
    if file and file.is_file() and not force:
        raise EchoError(f"{file} exists. Choose another name, or replace it with --force.")
    repo = repo or only_repo
    here = Path.cwd() if repo else None
    listed = connect().tips(everything=kind != "markdown", tag=tag, repo=here)
    ours = [each for each in reversed(listed) if each["text"] and not each.get("followed")]
    ours = [each for each in ours if each["scope"] or not only_repo]
    tips = [each for each in ours if private or not each.get("private")]
    if left_out := len(ours) - len(tips):
        note(f"Left out {counted(left_out, 'private tip')}, which --private includes.")
    if kind == "markdown":
        tips = [each for each in tips if each["state"] == "active"]
    elif unreviewed := sum(each["state"] == "proposed" for each in tips):
        note(f"It includes {counted(unreviewed, 'proposal')}, which may quote your agents' runs.")
    text = write(
        [each | {"scope": None} for each in tips] if repo and kind == "markdown" else tips, kind
    )
    if file is None:
        click.echo(printable(text) if sys.stdout.isatty() else text.encode(), nl=False)
        return
    # Spreadsheets need the byte order mark to tell that the file is UTF-8.
    data = text.encode("utf-8-sig" if kind == "csv" else "utf-8")
    if file.exists() and not file.is_file():
        file.write_bytes(data)  # A device or a pipe, which must not be replaced.
    else:
        require_folder_of(file)
        write_durably(file.resolve(), data)
    said = f"Wrote {counted(len(tips), 'tip')} to {file}."
    yield Output({"exported": len(tips), "file": str(file)}, said)
