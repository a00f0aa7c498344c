"""The control API: the one declaration of each method that a node answers.

`Api` turns each declaration into a call over the socket. A service implements one by marking its
own method with `@serves(Api.name)`.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

import functools
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from echo_node.base.errors import EchoError

if TYPE_CHECKING:
    from echo_node.control import collection_views, skill_views, views
    from echo_node.control.channel import Channel

P = ParamSpec("P")
T = TypeVar("T")
Folder = str | os.PathLike[str]

PATHS = ("repo", "here", "path")  # The parameters that name a file or a folder.


def serves(
    declaration: Callable[..., T],
) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Awaitable[T]]]:
    """Mark a service's method as the node's implementation of a method of `Api`."""

    def mark(method: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
        method.__dict__["serves"] = declaration.__name__.lstrip("_")
        return method

    return mark


def _from_here(declaration: Callable[P, T]) -> Callable[P, T]:
    """Also send the client's folder as `here`, in whose checkout tips are judged to be stale."""
    declaration.__dict__["from_here"] = True
    return declaration


def _remote(declaration: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(declaration)
    def call(self: Api, *args: Any, **kwargs: Any) -> Any:
        import inspect  # A hook loads this module, and has no time for that one.

        bound = inspect.signature(declaration).bind(self, *args, **kwargs)
        bound.apply_defaults()
        params = {name: value for name, value in bound.arguments.items() if name != "self"}
        for name, value in params.items():
            if declaration.__annotations__[name].startswith("Iterable"):
                params[name] = _listed(value)
            elif name in PATHS and value is not None:
                params[name] = str(Path(value).absolute())
        if hasattr(declaration, "from_here"):
            with suppress(OSError):  # The working folder may be gone.
                params["here"] = str(Path(self._here or "").absolute())
        return self._channel.call(declaration.__name__.lstrip("_"), params)

    return call


def _listed(items: Iterable[object]) -> list[object]:
    """Make a list, but refuse a string, which would be taken for a list of its letters."""
    if isinstance(items, str):
        raise EchoError(f"A list is needed here, and not one string. Write [{items[:60]!r}].")
    return list(items)


def _all_remote(api: type[T]) -> type[T]:
    for name, declaration in list(vars(api).items()):
        if callable(declaration) and not name.startswith("__"):
            setattr(api, name, _remote(declaration))
    return api


@_all_remote
class Api:
    """A name that starts with an underscore is for echo-node's own use, and is sent without it."""

    _channel: Channel
    _here: Folder | None

    def status(self) -> views.Status: ...

    def peers(self) -> list[views.Peer]:
        """List every other member, those that left or were revoked included."""

    def traffic(self) -> list[views.Traffic]:
        """Show the traffic with each connected member, over the last few minutes."""

    def invite(
        self, *, admin: bool = False, addresses: Iterable[str] = (), lifetime_s: float = 3600
    ) -> views.Invitation: ...

    def join(self, ticket: str, *, bring: bool = True) -> views.Joined:
        """Join a mesh. Without `bring`, this node's tips become private, and its packs stay out."""

    def revoke(self, peer: str, *, purge: bool = False, force: bool = False) -> views.Revoked:
        """Remove a member by name or id. With `force`, the node does not catch up first."""

    def leave(self, *, keep_all_tips: bool = False, force: bool = False) -> views.Left:
        """Leave the mesh. Unless forced, another member must hold this node's last records."""

    def add_tip(
        self,
        text: str,
        *,
        tags: Iterable[str] = (),
        repo: Folder | None = None,
        anchors: Iterable[str] = (),
        when_command: Iterable[str] = (),
        when_path: Iterable[str] = (),
        allow_suspect: bool = False,
        private: bool = False,
    ) -> views.AddedTip:
        """Publish a tip, or keep it `private`. Its anchors are files or symbols in `repo`.

        If screening suspects it, this raises `SuspectTip`, unless `allow_suspect` is set.
        """

    def add_tips(
        self,
        drafts: Iterable[views.Draft],
        *,
        repo: Folder | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> list[views.Outcome]:
        """Publish up to 1,000 tips in one transaction. Retracted ones are skipped unless forced."""

    def import_tips(
        self,
        path: Folder,
        *,
        repo: Folder | None = None,
        kind: str | None = None,
        encoding: str | None = None,
        memory: bool = False,
        force: bool = False,
        dry_run: bool = False,
        watch: bool = False,
        allow_suspect: bool = False,
        private: bool = False,
    ) -> views.Imported:
        """Bring the tips into step with a file, or with a folder's rule files.

        With `memory` they are Claude Code's notes, and become proposals.
        """

    def watched_files(self) -> list[views.WatchedFile]: ...

    def unwatch_file(self, path: Folder) -> views.WatchedFile: ...

    @_from_here
    def tips(
        self,
        *,
        everything: bool = False,
        tag: str | None = None,
        repo: Folder | None = None,
        limit: int | None = None,
    ) -> list[views.Tip]:
        """List tips, newest first. `repo` leaves out the tips of other repositories."""

    @_from_here
    def tip(self, tip_id: str) -> views.TipDetail: ...

    def retract(self, tip_id: str) -> views.Tip: ...

    def retract_tips(
        self, tip_ids: Iterable[str] = (), *, tag: str | None = None, dry_run: bool = False
    ) -> list[views.RetractedTip]:
        """Retract, in one transaction, all of these tips or none, or else those with the tag.

        Each tip's `outcome` says what became of it, or with `dry_run` what would.
        """

    @_from_here
    def supersede(
        self,
        tip_id: str,
        text: str | None = None,
        *,
        by: str | None = None,
        allow_suspect: bool = False,
    ) -> views.Tip:
        """Replace a tip with new words, or `by` another tip. Returns the replacement."""

    @_from_here
    def confirm(self, tip_id: str, *, anchors: Iterable[str] = ()) -> views.TipDetail: ...

    def vote(self, tip_id: str, *, helped: bool, agent: str | None = None) -> views.TipDetail: ...

    def propose_tip(
        self,
        text: str,
        *,
        tags: Iterable[str] = (),
        repo: Folder | None = None,
        anchors: Iterable[str] = (),
        agent: str | None = None,
        when_command: Iterable[str] = (),
        when_path: Iterable[str] = (),
    ) -> views.Tip:
        """Propose a tip, which stays on this machine until kept. Its `agent` cannot vote for it."""

    def review(self, *, limit: int = 100) -> views.Review: ...

    def reword(self, tip_id: str, text: str, *, tags: Iterable[str] = ()) -> views.Tip:
        """Change a proposal's words, which changes its id, and add tags."""

    def keep(
        self,
        tip_id: str,
        *,
        text: str | None = None,
        everywhere: bool = False,
        allow_suspect: bool = False,
        private: bool = False,
    ) -> views.Tip:
        """Publish a proposal or a followed tip, or make it a `private` tip."""

    def publish_tips(
        self,
        tip_ids: Iterable[str] = (),
        *,
        tag: str | None = None,
        everything: bool = False,
        dry_run: bool = False,
    ) -> list[views.Tip]:
        """Publish private tips, in one transaction: these, those with the tag, or all."""

    def release(self, tip_id: str, *, undo: bool = False) -> views.Tip:
        """Let a published tip that screening suspects out of quarantine, on this node alone."""

    def discard(self, tip_id: str) -> views.Tip: ...

    def reopen(self, tip_id: str) -> views.Tip:
        """Undo a keep or a discard."""

    def _add_runs(self, runs: list[dict[str, Any]], *, force: bool) -> list[str]:
        """Add runs for `journal import`. The form of a run is not public."""

    def runs(self, *, repo: Folder | None = None, limit: int | None = None) -> list[views.Run]:
        """List the journal's runs, newest first."""

    def run(self, run_id: str) -> views.RunDetail: ...

    def search_runs(
        self, query: str, *, count: int = 10, repo: Folder | None = None
    ) -> list[views.Run]: ...

    def forget_runs(self, run_ids: Iterable[str]) -> list[views.Run]: ...

    def _examples_of_runs(self, run_ids: Iterable[str], kind: str) -> list[views.Example]:
        """Give `pairs`, or the turns of `user` or `assistant`, for `journal export` and `twin`."""

    def _examples_of_edits(self) -> list[views.Example]:
        """Give each edited proposal against its first wording."""

    def journal_stats(
        self, *, repo: Folder | None = None, limit: int = 10
    ) -> views.JournalStats: ...

    def distill(self, *, hold: bool = False) -> list[views.Tip]:
        """Propose the journal's lessons. With `hold`, all wait for a person despite autonomy."""

    def autonomy(self) -> views.Autonomy: ...

    def judges(self) -> views.Judges:
        """Compare the Parliament with the regression on the owner's later decisions."""

    def brief(
        self,
        repo: Folder,
        *,
        task: str | None = None,
        focus: Iterable[str] = (),
        budget: int | None = None,
    ) -> views.Brief: ...

    def share_preferences(
        self, members: Iterable[str] = (), *, stop: Iterable[str] = ()
    ) -> views.Sharing:
        """Start or stop sharing the owner's preferences with members, and say who has them."""

    def requests(self) -> list[views.Request]:
        """List the agents' commands that wait for a person."""

    def approve(self, request_id: str, *, approved: bool = True) -> views.Request: ...

    def preview(
        self, text: str, *, threshold: float | None = None, automatic: bool = False, count: int = 20
    ) -> views.Preview:
        """Show what such a subscription would match."""

    @_from_here
    def search(
        self,
        query: str,
        *,
        count: int = 10,
        repo: Folder | None = None,
        floor: bool = False,
        untrusted: bool = False,
    ) -> list[views.ScoredTip]:
        """Find the best tips. With `floor`, leave out those that are merely the least bad.

        `untrusted` adds those of collections that no person has trusted. They are not for agents.
        """

    def relevant_tips(
        self, text: str, *, count: int = 3, repo: Folder | None = None
    ) -> list[views.ScoredTip]:
        """Find the tips that fit some work. Unlike `search`, this may find none."""

    def subscribe(
        self, text: str, *, threshold: float | None = None, automatic: bool = False
    ) -> views.Subscription:
        """Subscribe, or change a subscription's threshold: to a fixed one, or an automatic one."""

    def unsubscribe(self, subscription_id: str) -> views.Subscription: ...

    def subscriptions(self) -> list[views.Subscription]: ...

    @_from_here
    def feed(
        self,
        subscription_id: str | None = None,
        *,
        unread: bool = False,
        newest: bool = False,
        limit: int | None = None,
    ) -> list[views.FeedTip]:
        """List the tips of one subscription or of all: best first, unless `newest`."""

    def mark(self, tip_ids: Iterable[str], *, unread: bool = False) -> None: ...

    def repositories(self) -> list[views.Repository]:
        """List the repositories whose pools the node keeps up to date."""

    def branches(self, repo: Folder, key: str = "") -> list[views.Branch]:
        """List a pool's components, or what lies under the branch with this key.

        The key `/` gives the repository's folders and files, and its imported packs.
        """

    def _find_symbols(self, repo: Folder, text: str) -> list[views.Branch]:
        """Search a pool's symbols by parts of their names and paths."""

    def describe(self, repo: Folder, key: str = "") -> views.Description: ...

    def packs(self) -> list[views.Pack]:
        """List the packs that the mesh offers, by name and newest first."""

    def pack(self, pack: str) -> views.Pack:
        """Find a pack by name, `name@version` or hash, as the methods below do too."""

    def search_packs(self, text: str) -> list[views.ScoredPack]: ...

    def publish_pack(self, path: Folder) -> views.Pack: ...

    def withdraw_pack(self, pack: str) -> views.Pack: ...

    def drop_pack(self, pack: str) -> views.Pack: ...

    def report_pack(
        self, path: Folder, pack_hash: str, *, imported: bool = False, verified: bool = False
    ) -> None:
        """If the mesh offers this pack, tell it what was done here, and serve the file."""

    def trust(self, signer: str | None = None, *, trusted: bool = True) -> list[str]:
        """Trust a signer or stop doing so, and list those trusted beside the members."""

    def require_trust(self, signer: str, *, pack: str | None = None) -> None:
        """Refuse a signer that is not trusted, unless a trusted collection has the `pack`."""

    def skills(self) -> list[skill_views.Skill]:
        """List the skills of the mesh and of trusted collections, and any others installed."""

    def skill(self, skill: str, *, file: str | None = None) -> skill_views.SkillDetail:
        """Fetch and check a skill. Its `text` is that of `file`, or else of SKILL.md.

        Here and below, a skill is `name`, `name@hash`, `collection/name` or a hash.
        """

    def search_skills(self, text: str, *, count: int = 10) -> list[skill_views.ScoredSkill]: ...

    def add_skill(
        self, path: Folder, *, allow_suspect: bool = False, dry_run: bool = False
    ) -> skill_views.SkillDetail:
        """Check a folder and publish it, as the next version if its name is known."""

    def retract_skill(self, skill: str) -> skill_views.Skill:
        """Have every node erase a skill: all its versions if only its name is given."""

    def install_skill(
        self,
        skill: str,
        into: Iterable[str],
        *,
        follow: bool | None = None,
        allow_suspect: bool = False,
        dry_run: bool = False,
    ) -> skill_views.Installed:
        """Install or update a skill in folders of skills, which are given by their whole paths."""

    def remove_skill(self, skill: str, *, into: list[str] | None = None) -> skill_views.Removed:
        """Delete a skill's unedited copies: in these folders of skills, or else everywhere."""

    def skill_drafts(self, *, refresh: bool = False) -> list[skill_views.DraftedSkill]:
        """List the drafted skills that wait. `refresh` takes in the very latest runs first."""

    def keep_skill(
        self, draft: str, *, text: str | None = None, allow_suspect: bool = False
    ) -> skill_views.SkillDetail:
        """Publish a draft, by its name or id, as it is or with this `text` for its SKILL.md."""

    def discard_skill(self, draft: str) -> skill_views.DraftedSkill: ...

    def collections(self) -> list[collection_views.Collection]:
        """List this node's own collections, and those that it follows."""

    def collection(self, collection: str) -> collection_views.Collection:
        """Find a collection by its name or id, as the methods below do too."""

    def entries(self, collection: str, *, limit: int | None = None) -> list[collection_views.Entry]:
        """List a collection's entries, newest first."""

    def entry(self, entry: str, *, collection: str | None = None) -> collection_views.Entry:
        """Find an entry by its id, or by the id of its tip or the hash of its pack or skill."""

    def search_collections(self, text: str, *, count: int = 10) -> collection_views.Found:
        """Search the followed collections, and what they endorse."""

    def create_collection(
        self,
        name: str,
        *,
        description: str | None = None,
        licence: str | None = None,
        publisher: str | None = None,
    ) -> collection_views.Collection: ...

    def edit_collection(
        self,
        collection: str,
        *,
        description: str | None = None,
        licence: str | None = None,
        publisher: str | None = None,
        addresses: list[str] | None = None,
        mirrors: list[str] | None = None,
        urls: list[str] | None = None,
    ) -> collection_views.Collection:
        """Change what a collection says of itself, or where its link leads. None keeps it."""

    def delete_collection(self, collection: str) -> collection_views.Collection: ...

    def add_entry(
        self,
        collection: str,
        *,
        tip: str | None = None,
        pack: str | None = None,
        skill: bool = False,
        path: Folder | None = None,
        listed: str | None = None,
        offering: collection_views.Offering | None = None,
        allow_suspect: bool = False,
    ) -> collection_views.Entry:
        """Add a tip, a pack that is on offer or at `path`, or the `skill` in the folder `path`.

        Or list another collection: one that this node holds, or a link.
        """

    def add_skill_entry(
        self,
        collection: str,
        skill: str,
        *,
        offering: collection_views.Offering | None = None,
        allow_suspect: bool = False,
    ) -> collection_views.Entry:
        """Add a skill that the mesh offers."""

    def add_tag(
        self, collection: str, tag: str, *, offering: collection_views.Offering | None = None
    ) -> collection_views.Tagged:
        """Add every published tip that has a tag, now and from now on."""

    def remove_entries(
        self, collection: str, entries: Iterable[str]
    ) -> list[collection_views.Entry]:
        """Remove entries, by their ids or by those of their tips. Followers erase them."""

    def remove_tag(
        self, collection: str, tag: str, *, keep: bool = False
    ) -> collection_views.Tagged:
        """Stop adding a tag's tips. Unless told to `keep` them, remove those that are there."""

    def grant(
        self,
        collection: str,
        buyer: str,
        *,
        entries: Iterable[str] = (),
        later: bool = False,
        note: str | None = None,
    ) -> collection_views.Granted:
        """Open some sealed entries to a node, or all. With `later`, those to come as well."""

    def endorse(
        self, collection: str, entry: str, *, note: str | None = None
    ) -> collection_views.Entry:
        """Say in an own collection that a followed entry helped, or that its facts are true."""

    def export_collection(
        self, collection: str, path: Folder, *, watch: bool = False
    ) -> collection_views.Exported:
        """Write a collection as plain files. With `watch`, the node keeps them up to date."""

    def save_entry(
        self, entry: str, path: Folder, *, allow_suspect: bool = False
    ) -> collection_views.Entry:
        """Write an entry's pack to a new file, or its skill to a new folder."""

    def follow(
        self,
        source: str | None = None,
        *,
        path: Folder | None = None,
        name: str | None = None,
        trust: bool = False,
        mirror: bool = False,
    ) -> collection_views.Collection:
        """Follow a link or a web address, or else the folder `path`."""

    def set_following(
        self, collection: str, *, trusted: bool | None = None, mirrored: bool | None = None
    ) -> collection_views.Collection: ...

    def unfollow(self, collection: str) -> collection_views.Collection: ...

    def agents(self) -> list[views.Agent]:
        """List the agents on every machine."""

    def start_agent(
        self,
        name: str,
        *,
        task: str | None = None,
        focus: Iterable[str] = (),
        repo: Folder | None = None,
        threshold: float | None = None,
        expires: bool = False,
    ) -> views.StartedAgent:
        """Register an agent. If it `expires`, it goes once silent, and owns edits in its focus."""

    def focus_agent(
        self,
        name: str,
        targets: Iterable[str],
        *,
        repo: Folder,
        task: str | None = None,
        add: bool = False,
    ) -> views.StartedAgent: ...

    def stop_agent(self, name: str) -> views.Agent: ...

    def why(self, name: str) -> views.Why: ...

    def resync(self, name: str) -> views.Resync: ...

    def _agent_folder(self, name: str) -> str:
        """Return the checkout in which an agent of this machine works."""

    def rules(
        self,
        repo: Folder,
        *,
        mode: str | None = None,
        mute: Iterable[str] = (),
        unmute: Iterable[str] = (),
    ) -> views.Rules: ...

    def handoff(self, repo: Folder) -> views.Handoff: ...

    def send_handoff(self, repo: Folder, to: str, *, note: str = "") -> views.PostedHandoff:
        """Send the handoff to a member, redacted, for the next agent in this repository there."""

    def handoffs(self) -> list[views.PostedHandoff]:
        """List the handoffs to and from this node that no agent has taken, newest first."""

    def cancel_handoff(self, handoff_id: str) -> views.PostedHandoff: ...

    def hook_activity(self) -> views.HookActivity: ...

    def gate(self, agent: str, action: str) -> views.Decision:
        """Ask the gatekeeper about an action such as "tip propose". The answer is logged."""

    def audit(self, *, limit: int = 100) -> list[views.Decision]:
        """List the gatekeeper's decisions, newest first."""

    def channels(self) -> list[views.ChannelStatus]: ...

    def test_channel(self, name: str) -> views.ChannelStatus:
        """Send a test message now, or raise why it cannot be sent."""

    def pair_channel(self, name: str) -> views.Pairing:
        """Make a one-time code. The chat account that sends it to the bot is paired."""

    def unpair_channel(self, name: str, account: str) -> views.ChatAccount: ...

    def _request_state(self, request_id: str) -> str:
        """Say whether a held command is `waiting`, `allowed` or `refused`."""

    def diagnosis(self) -> views.Diagnosis: ...

    def _fetch_pack(self, pack: str) -> views.Fetch:
        """Start a download if need be, and return its progress."""

    def _dock_pack(self, pack: str, repo: Folder) -> views.Docked:
        """Import a pack that has been fetched."""

    def _fetch_packs(self, packs: list[str]) -> dict[str, views.Fetched]:
        """Fetch packs by their hashes, several at once. The mesh is not told that we hold them."""

    def _report_fetched(self, packs: list[str]) -> None:
        """Tell the mesh, in one transaction, that these packs are held and imported here."""

    def _synced(self, repo: Folder) -> None:
        """Note that a command has synced a repository, or has stopped its being followed."""

    def _hook(self, step: dict[str, Any]) -> views.Reaction: ...

    def _hook_shown(self, receipt: str) -> None: ...

    def _mcp_caller(self, fingerprint: str) -> views.Caller | None: ...

    def _mcp_gave(self, agent_id: str, call: str, tips: str) -> None:
        """Journal the tips that an MCP tool has returned to a hooked agent."""
