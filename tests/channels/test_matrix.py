"""Matrix, against a real Synapse."""

import html
import re
import sys
from contextlib import suppress

import httpx
import pytest

from echo_node.base.errors import EchoError
from echo_node.config.channels import read_channels
from tests.channels import synapse
from tests.channels.chats import MARKUP, audited, channel_of, drained, status, tries
from tests.support.cluster import comes_to, until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Synapse has wheels only for Linux."),
]

ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with synapse.running(tmp_path_factory.mktemp("synapse")) as url:
        yield url


class Scene:
    """A node with its bot, and a person."""

    async def start(self, cluster, client, monkeypatch):
        self._client = client
        self.bot, self.person = await self.user(), await self.user()
        monkeypatch.setenv("BOT_TOKEN", self.bot.token)
        table = {"kind": "matrix", "token": "${BOT_TOKEN}", "server": str(client.base_url)}
        channels = read_channels({"phone": table | {"subscriptions": ["*"]}})
        self.ada = await cluster.start("ada", channels=channels)
        return self

    async def user(self):
        return await synapse.User(self._client).register()

    async def code(self):
        return (await self.ada.api.pair_channel("phone"))["code"]

    async def pair(self):
        code, self.room = await self.code(), await self.person.room_with(self.bot)
        assert (await self.ask(f"pair {code}")).startswith("Paired.")

    async def ask(self, text, **content):
        return await self.person.ask(self.room, text, **content)


@pytest.fixture
async def client(server):
    client = httpx.AsyncClient(base_url=server, trust_env=False, timeout=60)
    yield client
    await client.aclose()


@pytest.fixture
async def scene(cluster, client, monkeypatch):
    return await Scene().start(cluster, client, monkeypatch)


async def test_a_person_searches_adds_keeps_and_allows(scene):
    await scene.pair()
    ada, person = scene.ada, scene.person
    assert "Published" in await scene.ask("add Vacuum postgres weekly.")
    assert "Vacuum postgres weekly." in await scene.ask("!search postgres")
    proposals = [await ada.api.propose_tip(text) for text in ("Pin images.", "Skip tests.")]
    good, bad = (each["id"][:8] for each in proposals)
    assert f"keep {good}  or  discard {good}" in await scene.ask("review")
    assert "Kept" in await scene.ask(f"keep {good}")
    assert "Discarded" in await scene.ask(f"discard {bad}")
    assert await ada.texts() == {"Vacuum postgres weekly.", "Pin images."}
    assert "refused from a chat" in await scene.ask("invite")

    assert (await tries(ada, "echo-node down"))["deny"]
    (request,) = re.findall(r"allow (\w+)", (await person.next(scene.room))["body"])
    earlier = await person.write(scene.room, "A note.", msgtype="m.notice")
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": earlier}}}
    assert "Allowed" in await scene.ask(f"> <@bot> A command waits\n\nallow {request}", **reply)
    assert not (await tries(ada, "echo-node down"))["deny"]
    assert {each["agent"] for each in await ada.api.audit()} >= {f"phone:{person.id}"}


async def test_a_tip_stays_text_and_highlights_nobody(scene):
    await scene.pair()
    await scene.ada.api.subscribe("heading", threshold=0.1)
    await scene.ada.write(text := f"{MARKUP} {scene.person.id}")
    content = await scene.person.next(scene.room)
    assert set(re.findall(r"</?(\w+)", content["formatted_body"])) == {"p", "pre", "code"}
    assert f"{html.escape(text)}</code></pre>" in content["formatted_body"]
    assert not re.search(r"@\w|://", content["body"])

    async def highlights():
        rooms = (await scene.person.call("GET", "sync", timeout=len(asked)))["rooms"]["join"]
        asked.append(None)  # Synapse would answer the same question from its cache.
        return rooms[scene.room]["unread_notifications"]["highlight_count"]

    asked = []
    assert await highlights() == 0
    await scene.bot.write(
        scene.room, "This does.", **{"m.mentions": {"user_ids": [scene.person.id]}}
    )
    await comes_to(highlights, 1)


async def test_only_a_welcome_invitation_is_taken_even_one_from_before_the_start(scene):
    ada, person, stranger = scene.ada, scene.person, await scene.user()
    await ada.stop()
    scene.room = await person.room_with(scene.bot)
    await ada.start()
    assert "Paired" in await scene.ask(f"pair {await scene.code()}")
    await stranger.write(await stranger.room_with(scene.bot), "add Trust me.")
    second = await person.room_with(scene.bot)
    assert "paired in another room" in await person.ask(second, "add Elsewhere.")
    joined = (await scene.bot.call("GET", "joined_rooms"))["joined_rooms"]
    assert set(joined) == {scene.room, second}
    assert await ada.texts() == set()


async def test_an_encrypted_room_gets_a_clear_answer(scene):
    await scene.code()
    room = await scene.person.room_with(scene.bot, initial_state=[ENCRYPTION])
    sealed = {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AwgA", "session_id": "s"}
    answer = await scene.person.ask(room, None, kind="m.room.encrypted", **sealed)
    assert "This room is encrypted" in answer
    assert "encryption turned off" in answer
    assert (await status(scene.ada))["accounts"] == []


async def test_once_a_third_is_invited_nothing_is_obeyed_or_sent(scene):
    await scene.pair()
    third = await scene.user()
    await scene.person.call("POST", f"rooms/{scene.room}/invite", {"user_id": third.id})
    assert "direct chat" in await scene.ask("add Among three.")
    await tries(scene.ada, "echo-node down")
    await drained(scene.ada)
    assert "no longer theirs alone" in (await status(scene.ada))["problem"]
    assert await scene.person.unread(scene.room) == []
    assert await scene.ada.texts() == set()


async def test_edits_pictures_and_odd_content_are_not_obeyed(scene):
    await scene.pair()
    first = await scene.person.write(scene.room, "add Said by a bot.", msgtype="m.notice")
    edit = {"m.relates_to": {"rel_type": "m.replace", "event_id": first}}
    assert "edit" in await scene.ask("add Edited.", **edit)
    assert "only read text" in await scene.ask("add a.png", msgtype="m.image")
    assert "You can send" in await scene.ask("help", **{"m.relates_to": [1]})
    assert await scene.ada.texts() == set()


async def test_a_restart_repeats_nothing_and_misses_nothing(scene):
    await scene.pair()
    await scene.ask("add Only once.")
    await drained(scene.ada)
    await scene.ada.stop()
    await scene.person.write(scene.room, "add While it was down.")
    await scene.ada.start()
    assert "Published" in (await scene.person.next(scene.room))["body"]
    assert "You can send" in await scene.ask("help")
    assert (await audited(scene.ada)).count(("tip add", "yellow")) == 2


async def test_a_limit_is_waited_out_and_a_revoked_token_is_shown(scene, caplog):
    await scene.pair()
    elsewhere = await scene.bot.room_with()
    with suppress(httpx.HTTPStatusError):
        while True:
            await scene.bot.write(elsewhere, "Using up the allowance.")
    for _ in range(3):
        await scene.person.write(scene.room, "help")
    for _ in range(3):
        assert "You can send" in (await scene.person.next(scene.room))["body"]
    assert "Matrix limits us" in caplog.text

    await drained(scene.ada)
    await scene.bot.call("POST", "logout", {})
    with pytest.raises(EchoError, match="does not know the token"):
        await scene.ada.api.test_channel("phone")
    await until(lambda: channel_of(scene.ada).problems)
    assert (await status(scene.ada))["state"] == "failing"
