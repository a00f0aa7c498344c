"""How a pool grows while a repository's real commits are replayed."""

import shutil
import time
from pathlib import Path

import click

from benchmarks.support import FOLDER, report, report_against, scratch_lab
from echo_node.pool.maintenance.update import update
from echo_node.pool.maintenance.verify import verify
from echo_node.pool.store.elements import SOURCE
from echo_node.pool.store.pool import Pool, PoolLocation
from tests.support.lab import git

MOST_GROWTH = 2
REPORTS = 6


def _updated(location: PoolLocation) -> float:
    """Update the pool, and return the megabytes that its folder then takes."""
    with Pool(location, create=True) as pool:
        update(pool)
    return sum(file.stat().st_size for file in location.folder.iterdir()) / 1e6


@click.command()
@click.argument("repository", type=FOLDER, default=Path(__file__).parents[2])
@click.option("--commits", type=click.IntRange(1), default=300, show_default=True)
def history(repository: Path, commits: int) -> None:
    """A pool's size after real commits, against its first size.

    It replays the last first-parent commits of REPOSITORY, by default this one, in a scratch
    clone. The pool is updated after each commit, and is never groomed.
    """
    listed = git(repository, "rev-list", "--first-parent", "--reverse", f"-{commits + 1}", "HEAD")
    first, *later = listed.split()
    with scratch_lab() as lab:
        root = lab.folder.resolve() / "clone"
        git(lab.folder, "clone", "--shared", "--no-checkout", repository, root)
        git(root, "checkout", first)
        location = PoolLocation(root)
        sizes = [_updated(location)]
        report(f"Mapped at {first[:10]}", f"{sizes[0]:.1f} MB")
        began = time.process_time()
        for number, commit in enumerate(later, 1):
            git(root, "checkout", "--force", commit)
            sizes.append(_updated(location))
            if number % max(commits // REPORTS, 1) == 0:
                report(f"After {number} commits, at {commit[:10]}", f"{sizes[-1]:.1f} MB")
        report("CPU time of those updates", f"{time.process_time() - began:.0f} s")
        for label, size in (("At the end", sizes[-1]), ("At its largest", max(sizes))):
            detail = f"{size:.1f} MB against {sizes[0]:.1f}"
            report_against(label, detail, size / sizes[0], most=MOST_GROWTH)
        with Pool(location) as pool, pool.reading():
            kept = [e for e in pool.store.history() if e.element.startswith(SOURCE.key())]
        report("Earlier states of files that it keeps", f"{len(kept):,}")
        if problems := verify(location)["problems"]:
            raise click.ClickException(f"The pool does not verify: {problems[0]['detail']}.")
        shutil.rmtree(location.folder)
        report("A new map at the last commit", f"{_updated(location):.1f} MB")
