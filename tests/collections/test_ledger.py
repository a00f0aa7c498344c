"""Endorsements, and the search that ranks by them."""

import pytest

from echo_node.base.errors import EchoError
from echo_node.protocol.collections.bodies import Endorsement
from echo_node.protocol.keys import peer_id
from tests.support.cluster import comes_to, until
from tests.support.collections import Log, added, comes_to_follow, published
from tests.support.packs import LIBRARY, exported

FIRST, SECOND = "Postgres locks need care, says one.", "Postgres locks need care, says two."


def endorsing(name, entry, of, times=1):
    log = Log(name)
    said = entry.id, "tip", of.key, "somebody", "helped", SECOND, of.key, "two"
    for _ in range(times):
        log.append(Endorsement(*said))
    return log


async def found(member, text="postgres locks"):
    return (await member.api.search_collections(text))["entries"]


async def test_only_endorsements_that_this_node_follows_count_and_each_once(cluster, tmp_path):
    bo, one, two = await cluster.start("bo"), Log("one", FIRST), Log("two", SECOND)
    two.append(endorsing("self", two.entries[1], two).entries[1].body)
    for log in one, two:
        await bo.api.follow(path=log.export(tmp_path / log.key.hex()))
    assert len({each["score"] for each in await found(bo)}) == 1  # Praising itself gains nothing.

    await bo.api.follow(path=endorsing("fan", two.entries[1], two, 50).export(tmp_path / "fan"))
    best, other = await found(bo)
    assert (best["text"], best["why"]) == (SECOND, "It helped fan (followed).")
    assert other["why"] == "Nobody that you follow has endorsed it."

    await bo.api.follow(
        path=endorsing("sage", one.entries[1], one).export(tmp_path / "sage"), trust=True
    )
    ranked = await bo.api.search_collections("postgres locks")
    assert [each["text"] for each in ranked["entries"]] == [FIRST, SECOND]
    assert [(c["collection"], c["endorsed_by"]) for c in ranked["creators"]] == [
        ("one", ["sage"]),
        ("two", ["fan"]),
    ]
    await bo.api.unfollow("sage")
    assert (await found(bo))[0]["text"] == SECOND


async def test_a_creators_other_work_rises_but_not_under_its_name_elsewhere(cluster, tmp_path):
    bo, one, two = await cluster.start("bo"), Log("one", "Whisk eggs.", FIRST), Log("two")
    two.key, key = one.key, two.key  # Its tips name the other's creator.
    two.tips(SECOND)
    for log in two, one, endorsing("fan", one.entries[1], one):
        await bo.api.follow(path=log.export(tmp_path / log.identity.key.hex()))
    best, other = await found(bo)
    assert best["creator"] == other["creator"] != peer_id(key)
    assert (best["text"], best["why"]) == (
        FIRST,
        "Other work of its creator is endorsed by fan (followed).",
    )
    assert other["score"] == other["fit"]


async def test_a_curator_leads_to_what_it_endorses_and_lists(cluster):
    ada, curator, cy = [await cluster.start(name) for name in ("ada", "curator", "cy")]
    link = await published(ada, "postgres")
    await ada.api.edit_collection("postgres", description="Lessons on databases")
    entry = await added(ada, "postgres", FIRST)
    await curator.api.follow(link)
    await cy.api.follow(await published(curator, "picks"))
    endorsement = await curator.api.endorse("picks", entry["hash"], note="It saved a release.")
    assert (
        await curator.api.endorse("picks", entry["id"], note="It saved a release.") == endorsement
    )
    await curator.api.add_entry("picks", listed="postgres")

    async def leads(text):
        return [(e["kind"], e["followed"], e["link"]) for e in await found(cy, text)]

    await comes_to(lambda: leads("lessons on databases"), [("collection", True, link)])
    assert await leads("locks need care") == [("tip", False, link)]
    (tip,) = await found(cy, "locks need care")
    assert tip["endorsements"][0]["note"] == "It saved a release."
    assert [each["name"] for each in await cy.api.collections()] == ["picks"]

    await ada.api.remove_entries("postgres", [entry["id"]])
    await comes_to(lambda: leads("locks need care"), [])


async def test_an_endorsement_quotes_nothing_that_was_sealed(cluster):
    ada, bo = await cluster.start("ada"), await cluster.start("bo")
    await bo.api.follow(await published(ada, "postgres", FIRST, sealed=True))
    await published(bo, "picks")
    (entry,) = await bo.api.entries("postgres")
    with pytest.raises(EchoError, match="that is open to you"):
        await bo.api.endorse("picks", entry["id"])
    await ada.api.grant("postgres", peer_id(bo.key))
    await comes_to_follow(bo, FIRST)
    assert (await bo.api.endorse("picks", entry["id"]))["text"].endswith(": A sealed tip")


async def test_a_pack_is_endorsed_only_once_its_facts_were_derived_here(cluster, mapped):
    ada, bo, pack = await cluster.start("ada"), await cluster.start("bo"), exported(mapped(LIBRARY))
    link = await published(ada, "libraries")
    entry = await ada.api.add_entry("libraries", path=pack.path)
    await bo.api.follow(link)
    await published(bo, "picks")
    with pytest.raises(EchoError, match="pack verify"):
        await bo.api.endorse("picks", entry["hash"])
    await bo.api.report_pack(pack.path, entry["hash"], verified=True)
    await bo.api.endorse("picks", entry["hash"])
    (hit,) = await found(bo, "postgresql databases")
    assert hit["why"] == "Its facts were derived again by picks (own)."


async def test_what_is_sealed_is_found_by_the_meaning_of_its_description(cluster):
    ada, bo = await cluster.start("ada"), await cluster.start("bo", model=True)
    description = "Avoiding table locks during schema changes"
    await bo.api.follow(await published(ada, "paid", FIRST, sealed=True, description=description))
    await until(lambda: not bo.node.collections.catalogue.index.unembedded)
    assert [each["text"] for each in await found(bo, "database migration blocks")] == [description]
    assert await found(bo, "baking sourdough bread") == []
