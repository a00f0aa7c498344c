"""Making a pack of a pool."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from echo_node.base import clock
from echo_node.base.errors import EchoError
from echo_node.base.git import git_lines
from echo_node.base.progress import Progress, counting
from echo_node.base.text import decode, squeeze
from echo_node.languages import paths
from echo_node.languages.registry import LANGUAGES
from echo_node.packs import metadata, naming
from echo_node.packs.format import contents
from echo_node.packs.format.container import PackFile, write_pack
from echo_node.packs.scratch import derived_from
from echo_node.pool.maintenance import manage_overlays
from echo_node.pool.maintenance.update import figures
from echo_node.pool.overlays import vectors
from echo_node.pool.overlays.kinds import FINDINGS, PATTERNS, REPORT
from echo_node.pool.overlays.reports import Remark
from echo_node.pool.steps.derive import OVERLAYS
from echo_node.pool.store.build import Build
from echo_node.pool.store.elements import LANDMARKS, SOURCE, SUMMARY, Elements, encode, split_key
from echo_node.pool.store.pool import Pool
from echo_node.protocol.keys import Identity
from echo_node.protocol.manifests import Manifest
from echo_node.screening.secrets import secrets_in

_HARMLESS = (".cogx", ".DS_Store")  # These files do not make a tree dirty.


@dataclass(frozen=True, slots=True)
class Wanted:
    name: str
    version: str | None
    licence: str | None
    description: str | None
    repository: tuple[str, ...]
    model: str
    source: bool
    overlay: str | None
    allow_dirty: bool


def is_dirty(pool: Pool, wanted: Wanted) -> bool:
    """Whether the tree differs from its commit. Call it first: it refuses a bad export."""
    naming.require_valid(wanted.name)
    status = ("status", "--porcelain", "--untracked-files=all", "--ignore-submodules")
    changes = git_lines(pool.root, *status) if pool.location.head() else ["   there is no commit"]
    changes = [line[3:] for line in changes if not line.rstrip('"').endswith(_HARMLESS)]
    if changes and not wanted.allow_dirty:
        raise EchoError(
            f"The tree is not that of a commit ({', '.join(changes[:3])}), so nobody could check "
            "the pack against one. Commit first, or pass --dirty."
        )
    return bool(changes)


def export(
    pool: Pool, wanted: Wanted, output: Path, identity: Identity, progress: Progress
) -> tuple[PackFile, dict[str, str]]:
    """Write a pack. Return it, and each file that was left out with the secret that it may hold."""
    dirty, omitted = is_dirty(pool, wanted), dict[str, str]()
    with pool.reading() as own:
        if wanted.overlay not in (None, *OVERLAYS, *own.subjects(REPORT)):
            raise EchoError(
                f"There is no overlay {wanted.overlay!r} that a pack can hold. See "
                "`echo-node overlay list`."
            )
        sources = _without_secrets(own, omitted, progress)
        with derived_from(sources, own.symlinks(), progress, [pool.store]) as build:
            _copy_findings(own, build)
            made = build.elements
            index = _index(made, wanted.overlay)
            receipts = [r for *_, r in made.store.receipts() if r.outputs.keys() <= index.keys()]
            gists = vectors.gists(made).values() if wanted.overlay in (None, PATTERNS.name) else ()
            keys = (vectors.key_of(wanted.model, gist) for gist in gists)
            found = {key: vector for key in keys if (vector := pool.store.lookups.vector(key))}
            commit = pool.location.head()
            described = git_lines(pool.root, "describe", "--tags", "--always") if commit else []
            version = wanted.version or metadata.stated(made, "version") or [*described, "0"][0]
            licence = wanted.licence or metadata.stated(made, "license")
            description = wanted.description or metadata.description(made)
            scheme, schemes = contents.schemes_of(index)
            manifest = Manifest(
                name=wanted.name,
                version=squeeze(version, 40),
                signer=identity.key,
                root=bytes.fromhex(figures(made)["root"]),
                scheme=scheme,
                schemes=schemes,
                proof=contents.proof_of(made, receipts, len(found)),
                time_ms=clock.now_ms(),
                repository=wanted.repository,
                provides=() if wanted.overlay else metadata.provides(made),
                commit=commit,
                dirty=dirty,
                source=wanted.source and not wanted.overlay,
                overlay=wanted.overlay,
                licence=squeeze(licence or "", 40) or None,
                model=wanted.model if found else None,
                description=squeeze(description or "", 250) or None,
            )
            with_content = [key for key in index if _travels(key, manifest)]
            items = contents.items_of(made.store, index, receipts, with_content, found, omitted)
            return write_pack(output, manifest, items, identity), omitted


def _without_secrets(
    own: Elements, omitted: dict[str, str], progress: Progress
) -> Iterator[tuple[str, bytes]]:
    for path in counting(own.local(SOURCE), "Looking for secrets", progress):
        content = own.get(SOURCE, path) or b""
        text = decode(content)
        if secret := next(secrets_in(text, is_code=True), None):
            omitted[path] = f"{secret.kind}, line {text.count(chr(10), 0, secret.start) + 1}"
        elif paths.holds_secrets(path):
            omitted[path] = "its name says so"
        else:
            yield path, content


def _copy_findings(own: Elements, build: Build) -> None:
    """Copy the findings, but not stale ones, quoted secrets, or the reports' local paths."""
    for name in own.subjects(REPORT):
        rows = [row for row in manage_overlays.findings(own, name) if not row["stale"]]
        rows = [row for row in rows if build.elements.hash(SOURCE.key(row["path"]))]
        rows = [row for row in rows if not any(secrets_in(row["message"]))]
        report = encode([{key: row[key] for key in Remark._fields} for row in rows])
        manage_overlays.anchor(build, name, report, partial=False)


def _index(made: Elements, overlay: str | None) -> dict[str, bytes]:
    index = made.store.hashes()
    if overlay is None:
        return index
    starts = (SOURCE.key(), LANDMARKS.key(), f"{overlay}:", FINDINGS.key(f"{overlay}/"))
    exact = REPORT.key(overlay), SUMMARY.key("/")
    return {key: found for key, found in index.items() if key.startswith(starts) or key in exact}


def _travels(key: str, manifest: Manifest) -> bool:
    kind, path = split_key(key)
    if kind != SOURCE.name or manifest.source:
        return True
    settings = filter(None, (language.import_settings for language in LANGUAGES))
    return not manifest.overlay and any(each.fullmatch(paths.name_of(path)) for each in settings)
