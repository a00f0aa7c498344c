"""Whether a pack is of the version that the project uses."""

from echo_node.dependencies import freshness, inventory, state
from echo_node.dependencies.dependency import FAMILIES
from echo_node.packs.releases.release import pack_name
from echo_node.pool.store.pool import PoolLocation
from echo_node.protocol.manifests import Manifest


def mismatch(location: PoolLocation, pack: Manifest, name: str) -> str | None:
    """Return a warning if the project uses the pack's package, and only in other versions."""
    found = inventory.take(freshness.inputs_of(location, state.load(location)))
    families = {each.partition(":")[0] for each in pack.provides}
    used = [
        each
        for each in found.dependencies
        if each.version
        and pack_name(*each.key) in (pack.name, pack_name(each.ecosystem, pack.name))
        and (not families or FAMILIES[each.ecosystem] in families)
    ]
    used = [each for each in used if each.projects] or used
    if not used or any(each.has_version(pack.version) for each in used):
        return None
    return (
        f"This project uses {used[0].name} {used[0].version} ({found.shown(used[0].stated_in)}), "
        f"and the pack is of {pack.version}. To follow the project, run `echo-node pack remove "
        f"{name}` and `echo-node pack sync`."
    )
