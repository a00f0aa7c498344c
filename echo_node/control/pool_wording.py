"""How the command line and the TUI put the results of the pool's commands into words."""

from echo_node.base.printable import counted, one_line
from echo_node.control.pool_views import PackDiff

# Where a dependency's pack came from.
SOURCES = {"kept": "kept", "mesh": "from the mesh", "installed": "mapped here", None: "missing"}


def upgrade_verdict(found: PackDiff) -> str:
    return one_line("{name} {old} to {new}: ".format_map(found) + _verdict(found))


def _verdict(found: PackDiff) -> str:
    if not found["files"]:
        return "nothing here uses it, as far as the pool can see."
    tops = (row["path"].partition("/")[0] for row in found["broken"])
    packs = [top.partition(":")[0] for top in tops if ":" in top]
    yours = len(found["broken"]) - len(packs)
    places = [f"{counted(yours, 'use')} in your code"] * bool(yours)
    if packs:
        places.append(f"{counted(len(packs), 'use')} in {', '.join(sorted(set(packs)))}")
    nothing = f"nothing can be shown to break in the {counted(found['files'], 'file')} using it"
    certain = f"it breaks {' and '.join(places)}" if places else nothing
    doubts = len(found["may_break"])
    return f"{certain}. {counted(doubts, 'use')} may break." if doubts else f"{certain}."
