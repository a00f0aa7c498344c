"""A subscription's counts follow its feed, without the feed being counted again."""

import random

import pytest

from echo_node.base.errors import EchoError
from echo_node.tips.projection import OWN_TIPS_READ
from tests.support.cluster import unwritable

WORDS = "postgres", "quokka", "deploy"


async def counts(member):
    return [(each["tips"], each["unread"]) for each in await member.node.finder.subscriptions()]


async def counted_from_feeds(member):
    finder = member.node.finder
    feeds = [
        await finder.feed(each["id"], False, False, None) for each in await finder.subscriptions()
    ]
    return [(len(feed), sum(tip["unread"] for tip in feed)) for feed in feeds]


async def test_counts_stay_right_whatever_happens_to_the_tips(cluster):
    ada, dice, ids = await cluster.start("ada", model=True), random.Random(0), []
    finder = ada.node.finder
    for word, threshold in zip(WORDS, (None, None, 0.4), strict=True):
        await finder.subscribe(word, threshold)
    for number in range(60):
        deed = (
            dice.choice(["write", "write", "read", "unread", "retract", "tag"]) if ids else "write"
        )
        if deed == "write":
            text = f"Mind {' and '.join(dice.sample(WORDS, dice.randint(1, 2)))} on day {number}."
            ids.append((await ada.tips.add(text, [], None, private=not number % 3))["id"])
        elif deed == "retract":
            await ada.tips.retract(ids.pop(dice.randrange(len(ids))))
        elif deed == "tag":
            tip = await finder.show(dice.choice(ids))
            await ada.tips.add(tip["text"], [f"tag{number}"], None, private=tip["private"])
        else:
            await finder.mark(dice.choices(ids, k=3), deed == "unread")
        assert await counts(ada) == await counted_from_feeds(ada), deed
    with unwritable(ada), pytest.raises(EchoError):
        await finder.mark(ids, False)
    assert await counts(ada) == await counted_from_feeds(ada)
    assert any(0 < unread < tips for tips, unread in await counts(ada))


async def test_a_listing_after_a_new_tip_asks_the_database_nothing(cluster):
    ada, statements = await cluster.start("ada"), []
    await ada.node.finder.subscribe("quokka", 0.4)
    await ada.write("Feed the quokka.")
    ada.node.store.database.sql.set_trace_callback(statements.append)
    assert await counts(ada) == [(1, 0)]
    assert [each for each in statements if "matches" in each] == []


async def test_only_the_tips_of_others_are_unread(cluster):
    ada, bo = await cluster.mesh("ada", "bo")
    await ada.node.finder.subscribe("quokka", 0.4)
    await ada.write("Feed the quokka.")
    await ada.tips.add("Hide the quokka.", [], None, private=True)
    await bo.write("Brush the quokka.")
    await ada.comes_to_hold("Feed the quokka.", "Hide the quokka.", "Brush the quokka.")
    unread = await ada.node.finder.feed(None, True, False, None)
    assert [tip["text"] for tip in unread] == ["Brush the quokka."]
    assert await counts(ada) == [(3, 1)]


async def test_own_tips_that_an_earlier_release_stored_become_read_once(cluster):
    ada = await cluster.start("ada")
    await ada.node.finder.subscribe("quokka", 0.4)
    tip = await ada.tips.add("Feed the quokka.", [], None)
    for is_earlier, unread in ((True, 0), (False, 1)):
        await ada.node.finder.mark([tip["id"]], True)
        if is_earlier:
            await ada.node.store.write(ada.node.store.database.set, OWN_TIPS_READ, b"")
        await ada.stop()
        await ada.start()
        assert await counts(ada) == [(1, unread)]
