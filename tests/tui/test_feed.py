import pytest

from tests.support.pilot import drive

HOSTILE = "[bold]quokka[/x] \x1b[2J 数据 \u202e!"


@pytest.mark.slow
def test_a_first_run_leads_to_a_subscription_a_tip_and_a_second_machine(lab):
    ada, bo = lab.start("ada", "bo")

    async def on_ada(person):
        await person.snapshot("welcome")
        await person.press("s")
        await person.enter("quokka", sees="✓")
        await person.press("w")
        await person.enter("Feed the quokka. #zoo", sees="press 4 and then i")
        await person.press("4", sees="Press i")
        await person.press("i", sees="echo-node join")
        tickets.append(person.app.clipboard)

    async def on_bo(person):
        await person.press("4", sees="Press i")
        await person.press("n")
        await person.enter("nonsense", sees="ticket")
        await person.press(*["backspace"] * 8)
        await person.enter(tickets[0], sees="Joined the mesh of ada")
        await person.press("1", sees="Feed the quokka.")

    tickets = []
    drive(ada, on_ada)
    drive(bo, on_bo)
    assert [tip["tags"] for tip in bo.json("tip", "list")] == [["zoo"]]


@pytest.mark.slow
def test_a_peers_tip_arrives_as_text_and_each_key_acts_on_it(lab):
    ada, bo = lab.mesh("ada", "bo")
    ada.json("sub", "add", "quokka")

    async def story(person):
        await person.sees("No tip matches yet")
        bo.json("tip", "add", HOSTILE)
        await person.sees("●", "[bold]quokka[/x] \\x1b[2J 数据 \\u202e!", "1 quokka")
        await person.snapshot("feed")
        await person.press("enter")
        await person.loses("●")
        await person.press("plus", sees="1 helped, 0 harmed")
        await person.press("minus", sees="0 helped, 1 harmed")
        await person.press("y", sees="Copied")
        assert "\x1b" not in person.app.clipboard
        await person.press("e", "ctrl+u")
        await person.enter("A better quokka.", sees="Replaced by")
        await person.sees("Replaces")
        await person.press("x", sees="Erase this tip")
        await person.press("n")
        assert ada.texts() == {"A better quokka."}
        await person.press("x", "y", sees="It is retracted")
        await person.press("shift+tab", "down", "x", sees="Remove “quokka”?")
        await person.press("y", sees="Unsubscribed")

    drive(ada, story)


@pytest.mark.slow
def test_previews_search_order_mouse_palette_and_themes(lab):
    (ada,) = lab.start("ada", model=True)
    with ada.client() as client:
        for text in (
            "Vacuum Postgres tables.",
            "Back up the database with pg_dump.",
            "Pin the base image.",
        ):
            client.mark([client.add_tip(text)["id"]], unread=True)

    async def story(person):
        await person.press("s", *"postgres", sees="0.44, automatic · 2 tips so far")
        await person.press("up", sees="0.46 · 2 tips")
        await person.press("ctrl+r", sees="0.44, automatic")
        await person.press(*["up"] * 9, sees="0.62 · 1 tip so far")
        await person.press("enter", sees="1 postgres")
        await person.press("shift+tab", "e", *["down"] * 15, sees="0.32 · 2 tips so far")
        await person.press("enter", sees="2 postgres")
        await person.press("tab", "o", sees="best first")
        await person.snapshot("feed-wide")
        await person.pilot.click("#rows", offset=(9, 2))
        await person.sees("1 postgres")
        await person.press("r", sees="▌postgres")
        await person.press("slash", *"docker")
        await person.until(lambda: "Pin the base image." in person.screen().split("\n")[3])
        await person.press("escape", "question_mark", sees="Vote the tip up")
        await person.press("escape", "t", "ctrl+p", *"go to ag", sees="Go to Agents")
        await person.press("enter", sees="No agent is at work")
        await person.pilot.click("#bar", offset=(2, 0))
        await person.sees("[1 Feed]")

    async def again(person):
        await person.press("n", sees="Write a tip")
        assert person.app.theme == "textual-light"

    drive(ada, story, size=(200, 50))
    with (ada.home.path / "tui.toml").open("a") as settings:
        settings.write('[keys]\nwrite = "n"\n')
    drive(ada, again)


def test_a_draft_outlives_the_node_and_its_dialog(lab):
    (ada,) = lab.start("ada")

    async def story(person):
        await person.sees("0 tips")
        ada.kill()
        await person.sees("Reconnecting")
        await person.press("w", *"kept", "enter", sees="No node is running")
        await person.press("escape")
        ada.start()
        await person.loses("Reconnecting")
        await person.press("w", "enter", sees="Published")

    drive(ada, story)
    assert ada.texts() == {"kept"}


def test_a_question_is_answered_by_a_click(lab):
    (ada,) = lab.start("ada")
    with ada.client() as client:
        client.add_tip("Pin the base image.")

    async def story(person):
        await person.sees("Pin the base image.")
        await person.press("x", sees="Erase this tip")
        await person.pilot.click("#no")
        await person.loses("Erase this tip")
        await person.press("x", sees="Erase this tip")
        await person.pilot.click("#yes")
        await person.sees("It is retracted.")

    drive(ada, story)
