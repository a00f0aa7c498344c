"""Adding machines to the mesh, and removing them."""

from collections import defaultdict
from typing import cast

import click

from echo_node.base import stdin
from echo_node.base.home import Home
from echo_node.base.permissions import GREEN, RED_TRUST
from echo_node.base.printable import counted, one_line
from echo_node.cli import bringing, ranges
from echo_node.cli.command import Output, Section, command
from echo_node.cli.connection import connect
from echo_node.cli.output import confirm, note, say, table, warn, yes_option
from echo_node.control import views, wording

_CARRIED = "tips", "packs", "skills"


def _show_invitation(invitation: views.Invitation, members: list[views.Peer]) -> None:
    note("On the other machine, paste this ticket when `echo-node` asks for one,")
    note("or give it to `echo-node join`:\n")
    say(invitation["ticket"])
    note(f"\nIt works once, until {invitation['expires'][:16]} UTC. Keep it private till then.")
    _advise(invitation, members)


def _advise(invitation: views.Invitation, members: list[views.Peer]) -> None:
    """Say how a machine on another network gets here, or why it may not."""
    from echo_node.protocol.keys import peer_id
    from echo_node.protocol.tickets import Ticket

    ticket = Ticket.decode(invitation["ticket"])
    relays = {peer_id(relay.key) for relay in ticket.relays}
    listed = {"127.0.0.1", *(address.host for address in ticket.addresses)}
    seen_at = sorted({host for peer in members if (host := peer.get("sees_us_at"))} - listed)
    places = [*ticket.addresses, *(place for relay in ticket.relays for place in relay.addresses)]
    if all(place.host.startswith("127.") for place in places):
        warn(
            "This node listens on loopback only, so other machines cannot reach it. If it has only "
            "a public address, set `listen_public` in config.toml."
        )
    elif through := " or ".join(one_line(p["name"]) for p in members if p["peer_id"] in relays):
        note(f"A machine that cannot reach this one joins through {through}.")
    elif seen_at:
        warn(
            f"Members see this machine at {seen_at[0]}, so it may be behind NAT, and none of them "
            "relays. If the other machine is on another network, invite from a member that it can "
            f"reach, or forward port {ticket.addresses[-1].port} and add `--address {seen_at[0]}`."
        )


@command(Section.MESH, RED_TRUST)
@click.option("--admin", is_flag=True, help="Let the new member revoke others.")
@click.option(
    "--address",
    "addresses",
    multiple=True,
    metavar="HOST[:PORT]",
    help="Another address of this machine.",
)
@click.option(
    "--expires",
    type=ranges.duration(30),
    default="1h",
    metavar="TIME",
    help="How long the ticket lasts, up to 30d. Default: 1h.",
)
def invite(admin: bool, addresses: tuple[str, ...], expires: float) -> Output:
    """Make a ticket that lets one machine join."""
    client = connect()
    invitation = client.invite(admin=admin, addresses=addresses, lifetime_s=expires)
    return Output(invitation, lambda: _show_invitation(invitation, client.peers()))


def _show_joined(joined: views.Joined) -> None:
    role = " as an admin" if joined["admin"] else ""
    brought = f", bringing {_carried(joined)}" if any(map(joined.get, _CARRIED)) else ""
    say(f"Joined the mesh of {one_line(joined['inviter_name'])}{role}{brought}.")
    if joined.get("private"):
        left = counted(joined["private"], "earlier tip")
        note(f"It keeps {left} as private. `echo-node tip publish` shares any of them.")


@command(Section.MESH, RED_TRUST)
@click.argument("ticket", nargs=-1, required=True, metavar="TICKET")
@click.option(
    "--bring",
    type=click.Choice(["all", "none"]),
    help="Publish its tips, packs and skills there, or make its tips private. Default: ask.",
)
def join(ticket: tuple[str, ...], bring: str | None) -> Output:
    """Join the mesh that made a ticket.

    A TICKET of `-` is read from standard input. Without a terminal, all tips are brought. On a
    machine that has never run a node, this starts one.
    """
    text = stdin.text() if ticket == ("-",) else "".join(ticket)
    if is_new := not Home().key.exists():
        _start_first_node(text)
    client = connect()
    joined = client.join(text, bring=bring == "all" if bring else bringing.ask(client, text))
    hint = 'Next, say what you want to hear about: echo-node sub add "postgres migrations"'
    if is_new:
        hint = "Next, run `echo-node welcome` in a repository, to connect your agents."
    return Output(joined, lambda: _show_joined(joined), hint)


def _start_first_node(ticket: str) -> None:
    from echo_node.launch import background
    from echo_node.protocol.tickets import Ticket

    Ticket.decode(ticket)  # A mistake should start nothing.
    note("Starting the node…")
    background.start(Home())


def _carried(moved: views.Joined | views.Left) -> str:
    counts = cast(dict[str, int], moved)
    others = [counted(counts[each], each[:-1]) for each in _CARRIED[1:] if counts.get(each)]
    return " and ".join([counted(moved["tips"], "tip"), *others])


def _show_peers(found: list[views.Peer]) -> None:
    rows = ((p["name"], p["peer_id"][:16], _role(p), _reach(p)) for p in found)
    table(("Name", "Id", "Role", "State"), rows, "No peers yet. Run `echo-node invite`.")
    observers = defaultdict(list)
    for peer in found:
        if (host := peer.get("sees_us_at")) and host != "127.0.0.1":
            observers[host].append(peer["name"])
    for host, names in observers.items():
        note(f"This machine is at {host}, as seen from {_names(names)}.")
    if problems := [peer["problem"] for peer in found if peer["problem"]]:
        from echo_node.mesh import local_network

        if cure := local_network.cure(problems):
            warn(cure)


@command(Section.MESH, GREEN, _show_peers)
@click.option("--all", "everyone", is_flag=True, help="Include past members.")
def peers(everyone: bool) -> list[views.Peer]:
    """List the other members."""
    return [peer for peer in connect().peers() if everyone or peer["state"] == "active"]


def _role(peer: views.Peer) -> str:
    if rank := peer.get("rank"):
        return f"admin, rank {rank}"
    return "admin" if peer["admin"] else ""


def _reach(peer: views.Peer) -> str:
    if peer["state"] != "active":
        return peer["state"]
    if peer["connected"]:
        way = f" through {peer['through']}" if peer.get("through") else ""
        return f"connected{way}, {peer['rtt_ms']} ms"
    return f"not connected: {peer['problem']}" if peer["problem"] else "not connected"


def _show_revoked(revoked: views.Revoked, *, purge: bool) -> None:
    name = one_line(revoked["name"])
    say(f"Revoked {name}. Its tips {'are gone' if purge else 'stay'}.")
    if fallen := _names(revoked["also_removed"]):
        warn(f"It had admitted {fallen}, who went with it. A new ticket lets them back in.")
    if still_out := _names(revoked["still_revoked"]):
        note(f"It had revoked {still_out}, and that stands.")
    if (unreached := _names(revoked["unreached"])) and not purge:
        note(
            f"Out of reach: {unreached}. Tips that only they hold will come back under their name."
        )
    if revoked["can_overturn"]:
        warn(f"{name} is senior to this node, and can overturn this. See `echo-node peers`.")


@command(Section.MESH, RED_TRUST, _show_revoked)
@click.argument("peer")
@click.option("--purge", is_flag=True, help="Also erase its tips, and void its admissions.")
@click.option("--force", is_flag=True, help="Do not catch up with the other members first.")
@yes_option
def revoke(peer: str, purge: bool, force: bool, yes: bool) -> views.Revoked:
    """Remove a member for good, by name or id."""
    client = connect()
    confirm(f"Remove {peer}{' and all that it signed' if purge else ''} for good?", yes)
    return client.revoke(peer, purge=purge, force=force)


def _names(names: list[str]) -> str:
    return ", ".join(map(one_line, names))


@command(Section.MESH, RED_TRUST)
@click.option(
    "--keep-all-tips", is_flag=True, help="Keep other members' tips, packs and skills too."
)
@click.option("--force", is_flag=True, help="Leave even if the mesh lacks our last records.")
@yes_option
def leave(keep_all_tips: bool, force: bool, yes: bool) -> Output:
    """Leave the mesh, and go on alone with your own tips."""
    client = connect()
    loss = "" if keep_all_tips else ", and drop other members' tips from this machine"
    confirm(f"Leave the mesh{loss}?", yes)
    had_peers = bool((status := client.status())["peers"]) and status["state"] == "active"
    left = client.leave(keep_all_tips=keep_all_tips, force=force)
    return Output(left, lambda: _show_left(left, had_peers))


def _show_left(left: views.Left, had_peers: bool) -> None:
    say(f"Left the mesh with {_carried(left)}. This node is now {left['peer_id']}.")
    if left["undelivered"]:
        warn(f"The mesh may never get {wording.records_by_kind(left['undelivered'])}.")
    if had_peers and not left["told"]:
        warn(f"No member was in reach. On an admin's node: echo-node revoke {left['old_peer_id']}")
