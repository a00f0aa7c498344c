import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_node.config import preferences
from echo_node.letters.preferences import FORMER, MAX_SHARED_BYTES, _combined
from tests.support.cluster import comes_to, until
from tests.support.lab import files_holding


async def edit(member, text):
    preferences.write(member.home, text)
    return await member.api.share_preferences()


async def come_to_read(text, *members):
    await until(lambda: all(preferences.read(each.home) == text for each in members))


async def comes_to_have(member, kind, *names):
    async def named():
        return [each["name"] for each in (await member.api.share_preferences())[kind]]

    await comes_to(named, list(names))


async def test_one_edit_serves_my_machines_and_no_colleagues(cluster):
    mac, vm, laptop, colleague = await cluster.mesh("mac", "vm", "laptop", "colleague")
    await edit(mac, "Use tabs.\n")
    await edit(colleague, "Use spaces.\n")
    await colleague.api.share_preferences(["mac"])
    await mac.api.share_preferences(["vm", "laptop"])
    await comes_to_have(vm, "offered", "mac")
    assert preferences.read(vm.home) == ""
    await vm.api.share_preferences(["mac"])
    await comes_to_have(laptop, "offered", "mac", "vm")
    await laptop.api.share_preferences(["mac"])
    await come_to_read("Use tabs.\n", mac, vm, laptop)
    await comes_to_have(mac, "offered", "colleague")
    await comes_to_have(vm, "shared", "laptop", "mac")

    await mac.stop()
    await edit(vm, "Short subjects.\n")
    await come_to_read("Short subjects.\n", vm, laptop)
    await mac.start()
    await come_to_read("Short subjects.\n", mac)
    assert (mac.home.path / FORMER).read_text() == "Use tabs.\n"
    await until(lambda: colleague.ledger.fingerprint == vm.ledger.fingerprint)
    assert preferences.read(colleague.home) == "Use spaces.\n"
    assert files_holding(colleague.home.path, "Short subjects") == []


@pytest.fixture
async def pair(cluster):
    mac, vm = await cluster.mesh("mac", "vm")
    await edit(mac, "Use tabs.\n")
    await mac.api.share_preferences(["vm"])
    await vm.api.share_preferences(["mac"])
    await come_to_read("Use tabs.\n", mac, vm)
    return mac, vm


async def test_edits_made_apart_are_both_kept(pair):
    mac, vm = pair
    await vm.stop()
    await edit(mac, "Use tabs.\nShort subjects.\n")
    preferences.write(vm.home, "Use tabs.\nNo emoji.\n")
    await vm.start()
    await come_to_read("Use tabs.\nShort subjects.\nNo emoji.\n", mac, vm)


async def test_a_deleted_file_comes_back_and_a_link_stays_one(pair, tmp_path):
    mac, vm = pair
    (path := preferences.path_in(vm.home)).unlink()
    await vm.api.share_preferences()
    await come_to_read("Use tabs.\n", mac, vm)
    (tmp_path / "dotfile").write_text(path.read_text())
    (tmp_path / "link").symlink_to(tmp_path / "dotfile")
    # On the database's thread, or a round of sharing that is under way could replace the link.
    await vm.node.store.read((tmp_path / "link").replace, path)
    await edit(mac, "Use spaces.\n")
    await until(lambda: (tmp_path / "dotfile").read_text() == "Use spaces.\n")


async def test_stopping_or_too_long_a_text_leaves_the_others_as_they_are(pair):
    mac, vm = pair
    assert "Shorten" in (await edit(mac, "x" * (MAX_SHARED_BYTES + 1)))["problem"]
    await mac.api.share_preferences(stop=["vm"])
    await edit(mac, "Mine alone.\n")
    await comes_to_have(vm, "invited", "mac")
    await edit(vm, "The VM's.\n")
    await until(lambda: mac.ledger.fingerprint == vm.ledger.fingerprint)
    await comes_to_have(mac, "offered", "vm")
    assert [preferences.read(each.home) for each in pair] == ["Mine alone.\n", "The VM's.\n"]


@given(st.lists(st.text("ab\n ", max_size=8), min_size=3, max_size=3), st.randoms())
def test_any_order_of_merging_comes_to_rest_with_every_line(texts, random):
    states = [(text, {bytes([at]): 1}) for at, text in enumerate(texts)]
    pairs = [(a, b) for a in range(3) for b in range(3) if a != b]
    for _ in range(5):
        for a, b in random.sample(pairs, len(pairs)):
            states[a] = _combined(*states[a], *states[b])
    assert states[0] == states[1] == states[2]
    assert set(states[0][0].split()) == set(" ".join(texts).split())
