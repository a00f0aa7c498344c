"""Automatic thresholds, and those that a person has set."""

import pytest

from echo_node.base.errors import EchoError
from echo_node.storage.subscriptions import FLOOR
from echo_node.tips.thresholds import automatic_threshold, histogram

SUBJECT = "postgres"
NEAR = "Upgrade the cluster with pg_upgrade."
ON_SUBJECT = ["Vacuum Postgres tables.", "Postgres listens on port 5432."]


def threshold_of(*scores):
    return automatic_threshold(histogram(scores))


def test_without_a_close_tip_the_threshold_is_the_floor():
    assert threshold_of() == threshold_of(0.33, 0.4) == threshold_of(0.1, 0.2) == FLOOR


def test_a_few_tips_that_stand_out_leave_the_others_behind():
    assert 0.4 < threshold_of(0.7, 0.65, 0.6, *[0.4, 0.35] * 5000) < 0.6


def test_a_broad_subject_keeps_its_tail_at_any_size():
    scores = [score / 100 for score in range(32, 66) for _ in range(66 - score)]
    assert threshold_of(*scores) == threshold_of(*scores * 200) < 0.38


def test_tips_that_repeat_the_subject_do_not_crowd_out_the_good_ones():
    assert threshold_of(*[1.2] * 100, 0.55) <= 0.55


async def feed(member):
    return {tip["text"] for tip in await member.node.finder.feed(None, False, False, None)}


async def test_the_threshold_follows_tips_as_they_come_and_go(cluster):
    ada = await cluster.start("ada", model=True)
    finder = ada.node.finder
    assert (await finder.subscribe(SUBJECT, None))["threshold"] == FLOOR
    near = await ada.write(NEAR)
    assert await feed(ada) == {NEAR}

    better = [await ada.write(text) for text in ON_SUBJECT]
    (raised,) = await finder.subscriptions()
    assert (await feed(ada), raised["tips"], raised["unread"]) == (set(ON_SUBJECT), 2, 0)
    assert (await finder.show(near["id"]))["matches"] == []
    preview = await finder.preview(SUBJECT, None, False, 10)
    assert (preview["threshold"], preview["count"]) == (raised["threshold"], 2)

    await ada.stop()
    await ada.start()
    assert await ada.node.finder.subscriptions() == [raised]
    await ada.tips.retract_many([tip["id"] for tip in better])
    assert await feed(ada) == {NEAR}


async def test_a_tip_below_the_threshold_is_not_announced(cluster):
    ada, announced = await cluster.start("ada", model=True), []
    ada.tips._projection.changed.subscribe(announced.extend)
    await ada.node.finder.subscribe(SUBJECT, None)
    for text in [*ON_SUBJECT, NEAR]:
        await ada.write(text)
    assert [tip.text for _, tip, _ in announced] == ON_SUBJECT


@pytest.mark.parametrize(("setting", "given"), [(None, FLOOR), (FLOOR, None)])
async def test_a_threshold_that_a_person_set_stays_until_they_give_it_up(cluster, setting, given):
    ada = await cluster.start("ada", model=True, threshold=setting)
    finder = ada.node.finder
    await finder.subscribe(SUBJECT, given)
    tips = [await ada.write(text) for text in [NEAR, *ON_SUBJECT]]
    await ada.tips.vote(tips[1]["id"], True)
    again = await finder.subscribe(SUBJECT, None)
    assert (again["threshold"], again["automatic"], again["tips"]) == (FLOOR, False, 3)
    with pytest.raises(EchoError, match="either fixed or automatic"):
        await finder.subscribe(SUBJECT, 0.4, automatic=True)
    assert (await finder.subscribe(SUBJECT, None, automatic=True))["tips"] == 2
