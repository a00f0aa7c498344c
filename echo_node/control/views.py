"""The values that the control API, the Python client and `--json` return.

A released field keeps its name and meaning. Later releases add fields, states and events.
"""

from typing import NotRequired, TypedDict

from echo_node.control.skill_views import Skill


class Scope(TypedDict):
    name: str
    ids: list[str]


class Tip(TypedDict):
    id: str
    text: str
    tags: list[str]
    author: str
    author_name: str
    state: str
    scope: Scope | None
    created: str  # ISO 8601, UTC.
    policy: str | None  # The agent whose earned autonomy published it.
    when_command: list[str]  # The first words of commands before which agents get it.
    when_path: list[str]  # Globs of the files with which they get it.
    sources: list[str]  # The files that it was imported from.
    private: bool
    followed: bool  # Only a collection has it. Its state may be `quarantined` or `discarded` too.
    collection: str | None  # The name of the one that it is followed in, or was kept from.


class ScoredTip(Tip):
    score: float


class FeedTip(ScoredTip):
    subscription: str  # The one that it matches best.
    unread: bool


class AddedTip(Tip):
    duplicate: bool


class Happening(TypedDict):
    event: str
    author: str
    author_name: str
    time: str
    record: str
    other: str | None  # The tip that replaced it.


class Votes(TypedDict):
    helped: int
    harmed: int


class Observation(TypedDict):
    run: str
    step: int
    text: str


class Claim(TypedDict):
    text: str
    source: str  # tool, person or read
    observation: Observation | None  # Only on the machine that made it.


class Evidence(TypedDict):
    kind: str  # cure, correction, recurrence, attempt or word
    supports: bool
    score: float | None  # Its run's.
    claims: list[Claim]


class Anchor(TypedDict):
    target: str
    stale_in: list[str]  # Checkouts on this machine.


class Reason(TypedDict):
    """Why a tip matches a subscription."""

    subscription: str
    subject: str
    score: float
    threshold: float
    words: list[str]  # Those that the two share.


class Origin(TypedDict):
    collection: str  # Its id.
    entry: str
    licence: str | None


class TipDetail(Tip):
    origin: Origin | None
    votes: Votes
    authors: list[str]
    reason: str | None  # Why it is quarantined.
    suspect: bool  # Screening suspects it, and a person may overrule that, or has.
    history: list[Happening]
    belief: str  # supported, unverified or contradicted
    evidence: list[Evidence]
    anchors: list[Anchor]
    relevance: float
    matches: list[Reason]
    replaces: list[Tip]
    replaced_by: list[Tip]  # The active ones that it leads to.


class Neighbour(Tip):
    similarity: float
    relation: str  # duplicate or contradiction: a guess.


class Quality(TypedDict):
    score: float
    parts: dict[str, float]  # outcome, approval, coherence and rules
    verdict: str  # pass, review or reject


class RetractedTip(Tip):
    # `retracted`; `withdrawn` if it stays because another member wrote the same; or `skipped` if
    # only other members wrote it.
    outcome: str


class Judgement(TypedDict):
    judge: str  # parliament or regression
    chance: float  # That the owner keeps it, by that judge.
    opinions: dict[str, float]  # The same by each of the Parliament's views.
    disagreement: float  # Between the views. Above 1 it is strong,
    disputed: bool  # and only a person decides.


class JudgeScores(TypedDict):
    brier: float  # The mean squared error of the chances, so lower is better.
    auc: float
    accuracy: float


class Lead(TypedDict):
    """The 95% interval of how much better the Parliament is than the regression."""

    low: float
    high: float


class Comparison(TypedDict):
    decisions: int  # The later ones, which were predicted.
    kept: int
    parliament: JudgeScores
    regression: JudgeScores
    baseline: JudgeScores  # Always answering with the share that was kept earlier.
    brier_lead: Lead
    auc_lead: Lead
    contraction: float  # The largest ratio of one step of the iteration to the one before.


class Judges(TypedDict):
    judge: str  # The one that orders review and feeds autonomy.
    decisions: int
    needed: int
    comparison: Comparison | None


class Proposal(TipDetail):
    agent: str
    neighbours: list[Neighbour]
    quality: Quality | None  # While autonomy is on.
    judgement: Judgement | None  # Once there are enough decisions.


class Conflict(TypedDict):
    tip: Tip
    rivals: list[Tip]  # Its replacements, of which one should supersede the others.


class Review(TypedDict):
    waiting: int
    proposals: list[Proposal]  # An active one is a sample of what a policy has published.
    conflicts: list[Conflict]
    quarantined: list[TipDetail]


class Preview(TypedDict):
    threshold: float
    automatic: bool
    count: int
    tips: list[ScoredTip]


class Standing(TypedDict):
    agent: str
    level: int
    streak: int
    needs: str  # For the next level.
    note: str  # Its latest change of level.


class Autonomy(TypedDict):
    enabled: bool
    agents: list[Standing]


class Step(TypedDict):
    kind: str  # prompt, reply, read, edit, shell, tool, tip, resync, reflect or gap
    text: str
    output: str
    failed: bool


class Run(TypedDict):
    id: str
    agent: str
    title: str
    repository: str | None
    time: str
    finished: bool
    steps: int
    given_tips: bool
    score: float
    parts: dict[str, float]
    weight: float  # For its age, and in a search for its words too.


class Example(TypedDict):
    """Something to train on. It is a preference pair if it has a rejected answer."""

    conversation: str  # The id of its run, or else of its tip.
    runs: list[str]  # Those that it quotes.
    prompt: str
    chosen: str
    rejected: str


class Sequel(TypedDict):
    """Something that happened after a tip was given."""

    step: int  # Its place in the log, from 1.
    outcome: str  # passed, failed, refused, corrected or none
    text: str


class GivenTip(TypedDict):
    id: str  # Only its start, if the state is `unknown`.
    text: str  # Empty if it is retracted or unknown.
    state: str  # As it is now.
    vote: str | None  # This node's: helped or harmed.
    step: int
    why: str
    then: list[Sequel]


class RunDetail(Run):
    folder: str | None
    log: list[Step]
    tips: list[GivenTip]


class Sample(TypedDict):
    runs: int
    mean: float | None


class Week(Sample):
    week: str  # Its Monday.


class RunStanding(Run):
    against_mean: float  # Of its repository.


class JournalStats(Sample):
    recent_mean: float | None
    trend: list[Week]
    with_tips: Sample
    without_tips: Sample
    standings: list[RunStanding]


class Brief(TypedDict):
    text: str
    tokens: int
    sections: dict[str, list[str]]  # preferences, run, earlier, tips, summaries and symbols
    handoff: NotRequired[str]  # One that waits for the next agent. It is on top of the budget.


class Draft(TypedDict):
    """A tip to import."""

    text: str
    tags: NotRequired[list[str]]
    scope: NotRequired[Scope | None]
    created: NotRequired[str]
    when_command: NotRequired[list[str]]
    when_path: NotRequired[list[str]]
    sources: NotRequired[list[str]]
    private: NotRequired[bool]


class Outcome(TypedDict):
    """What became of one draft: `added`, `duplicate`, `retracted` or `rejected`."""

    outcome: str
    id: str | None
    reason: str | None


class Unused(TypedDict):
    """A part of an imported file that became no tip."""

    file: str
    line: int
    reason: str
    text: NotRequired[str]  # Its start, unless it was rejected.


class ImportedTip(TypedDict):
    change: str  # added, proposed, superseded, retired, or left: gone from its file, but it stays.
    id: str
    text: str
    file: str
    line: int | None  # None if it has gone from the file.


class Imported(TypedDict):
    added: int
    private: int  # Of those added.
    duplicates: int
    retracted: int  # Skipped, since a person has retracted them.
    rejected: list[Unused]
    left_out: list[Unused]
    proposed: int
    superseded: int
    retired: int
    changes: list[ImportedTip]
    files: list[str]


class WatchedFile(TypedDict):
    path: str
    repo: str | None
    memory: bool
    imported: str | None  # When it last was, since the node started.
    problem: str | None


class Subscription(TypedDict):
    id: str
    text: str
    threshold: float
    automatic: bool  # The threshold follows the tips, since no person has set it.
    tips: int
    unread: int


class Peer(TypedDict):
    name: str
    peer_id: str
    connected: bool
    state: str  # active, left or revoked
    admin: bool
    addrs: list[str]
    rtt_ms: float | None
    problem: str | None  # Why it is not connected.
    rank: int | None  # An admin's seniority, from 1. It decides if two revoke each other.
    outdated: bool  # It follows older rules of membership.
    duplicated: bool  # Its key is in use in two places.
    through: str | None  # The name of the member that relays the connection.
    sees_us_at: str | None  # This node's address, as the peer reports it.


class Traffic(TypedDict):
    peer_id: str
    in_sync: bool | None  # None until it has answered.
    received: list[int]  # Bytes a second, oldest first.
    sent: list[int]


class Model(TypedDict):
    name: str
    state: str  # loading, ready or unavailable
    problem: str | None
    loaded: bool  # A ready model may be out of memory until it is next used.
    pending: int  # Tips that wait for a vector.


class Status(TypedDict):
    name: str
    peer_id: str
    mesh: str
    state: str  # As for a peer.
    problem: str | None  # What needs a person.
    admin: bool
    rank: int | None  # As for a peer.
    addrs: list[str]
    tips: int
    peers: list[Peer]
    model: Model
    dropped: dict[str, int]
    version: str
    pid: int
    home: str
    space: str


class Invitation(TypedDict):
    ticket: str
    expires: str
    admin: bool
    addrs: list[str]


class Joined(TypedDict):
    mesh: str
    inviter: str
    inviter_name: str
    admin: bool
    tips: int  # Brought along.
    packs: int
    skills: int
    private: int  # Tips that were not brought, and are now private.


class Revoked(TypedDict):
    name: str
    peer_id: str
    purged: bool
    also_removed: list[str]  # Names of members whose admission fell with it.
    still_revoked: list[str]  # Names of those whom it had revoked, and this node now has.
    unreached: list[str]  # Names of members that could not be asked what they hold.
    can_overturn: bool  # It is senior to this node.


class Left(TypedDict):
    peer_id: str  # The new one.
    old_peer_id: str
    told: int
    tips: int
    packs: int
    skills: int
    undelivered: dict[str, int]  # After `force`: the records left behind, by kind.


class Repository(TypedDict):
    path: str
    watched: bool  # False while no node runs.
    updated: str | None
    pending_vectors: int
    problem: str | None


class Branch(TypedDict):
    key: str
    name: str
    kind: str  # component, folder, pack, file, or a symbol's kind
    size: int  # How many branches it has.


class Busy(TypedDict):
    path: str
    users: int  # Files.


class Dependent(TypedDict):
    target: str
    depth: int


class Derivation(TypedDict):
    element: str
    hash: str
    verdict: str  # passed, partial or observed
    fidelity: float | None


class Description(TypedDict):
    text: str
    place: str
    busiest: list[Busy]
    possible: list[Dependent]  # Uses of its name that could not be resolved.
    affected: list[Dependent]
    tests: list[str]
    provenance: list[Derivation]
    guesses: list[str]


class Docked(TypedDict):
    name: str
    version: str
    hash: str
    docked: int


class Manifest(TypedDict):
    name: str
    version: str
    hash: str
    commit: str | None
    ecosystem: str | None  # These two are set if it is a pack of a released package.
    package: str | None
    signer: str
    root: str
    repository: list[str]
    description: str | None
    licence: str | None
    provides: list[str]
    model: str | None
    overlay: str | None  # Set if it holds this overlay alone.
    source: bool
    dirty: bool
    format: int
    size: int
    chunks: int
    created: str
    proof: dict[str, float]  # files, symbols, vectors, receipts, passed, partial and fidelity


class Pack(Manifest):
    signer_name: str
    trusted: bool
    holders: list[str]  # Names.
    online: int  # Those of its holders that this node can fetch from now, itself included.
    imported: int  # Members.
    verified: int  # Members, beside its signer, that derived its facts again.
    subscriptions: list[str]  # Those of this node that it matches.
    collection: str | None  # The followed one that offers it, if the mesh does not.


class ScoredPack(Pack):
    score: float


class Fetched(TypedDict):
    path: str | None
    problem: str | None


class Fetch(TypedDict):
    done: int
    total: int
    path: str | None


class Cause(TypedDict):
    target: str
    kind: str
    node: str
    weight: float
    before: str
    after: str | None


class Agent(TypedDict):
    id: str
    name: str
    node: str
    state: str  # running or paused
    delta: float
    task: str | None
    repository: str | None
    focus: list[str]  # The latest few.
    causes: list[Cause]  # The weightiest few.


class StartedAgent(Agent):
    tips: list[ScoredTip]
    brief: str  # Only when it starts.


class Disturbance(TypedDict):
    path: str
    symbol: str
    # removed, renamed, moved, breaking, may_break, compatible, body, added_twice, newer_pack, file
    kind: str
    before: str
    after: str | None
    node: str
    became: str | None
    reason: str
    branch: str | None
    commit: str | None
    agent: str | None
    in_checkout: bool
    through: list[str]  # From the focus to the symbol.
    severity: float
    proximity: float
    possible: bool  # Whether the agent's use has only its name in common with the symbol.
    diff: str | None  # Of a whole file, whose `symbol` is empty.
    edited_too: bool
    weight: float


class Why(TypedDict):
    name: str
    state: str
    delta: float
    threshold: float
    tell_threshold: float
    changes: list[Disturbance]


class Resync(Why):
    scene: str


class Rules(TypedDict):
    mode: str  # pause, tell or off
    muted: list[str]


class Reaction(TypedDict):
    deny: str | None
    context: str | None
    ask: NotRequired[bool]  # The person may overrule the denial, where the agent can ask them.
    receipt: NotRequired[str]  # The hook returns it once it has passed this reaction on.


class Caller(TypedDict):
    id: str
    name: str
    folder: str  # Its working folder.
    run: str  # In the journal.


class Decision(TypedDict):
    time: str
    agent: str
    action: str
    colour: str  # green, yellow, orange or red
    reason: str


class Request(TypedDict):
    """An action that waits for a person."""

    id: str
    time: str
    agent: str
    command: str
    reason: str


class ChatAccount(TypedDict):
    id: str
    name: str
    paired: str  # When.


class ChannelStatus(TypedDict):
    name: str
    kind: str  # apprise, telegram or matrix
    service: str | None  # Apprise's name for it, or the bot's account, once that is known.
    state: str  # connecting, ready or failing
    problem: str | None
    send: list[str]
    subscriptions: list[str]
    accounts: list[ChatAccount]
    waiting: int
    sent: int
    last_sent: str | None
    dropped: int
    ignored: int  # Messages from accounts that are not paired.


class Pairing(TypedDict):
    channel: str
    code: str
    expires: str
    instructions: str


class UnknownInput(TypedDict):
    agent: str
    what: str
    count: int
    last: str


class HookActivity(TypedDict):
    fired: dict[str, str]  # When each kind of agent last called.
    unindexed: dict[str, str]  # Repositories with no pool, each with an agent that works there.
    unknown: list[UnknownInput]  # What hooks were sent in the last week, and did not understand.
    audit_problem: str | None  # Why the gatekeeper's decisions are not reaching the disk.
    state_problem: str | None  # The same for agents' focus and checkouts' changes.
    older_nodes: list[str]  # Peers whose announcements lack what this release judges by.
    newer_nodes: list[str]  # Peers that announce what this release cannot read.


class Diagnosis(TypedDict):
    clock_offsets_s: dict[str, float]  # By peer's name.
    mdns: bool
    mdns_sightings: int
    mdns_problem: str | None
    readmitted: list[str]  # Names of members whose revocation fell with its author.
    erasure_waits: bool  # For another program that is reading the database.


class Task(TypedDict):
    text: str
    agent: str
    time: str


class Hotspot(TypedDict):
    path: str
    heat: float
    state: str  # active or cooling
    edits: int


class Worked(TypedDict):
    path: str
    symbol: str
    signature: str
    task: str
    confidence: float


class Touched(TypedDict):
    path: str
    symbol: str
    change: str  # added, changed or removed


class Pushing(TypedDict):
    pushed: bool  # Whether a remote has all of the work.
    has_remote: bool
    unpushed_commits: int
    uncommitted_files: int


class Check(TypedDict):
    """A run of tests, a build or a linter."""

    command: str
    passed: bool
    symptom: str | None
    edited_since: bool


class Handoff(TypedDict):
    """Letters carry this, so a field that is added must be `NotRequired`."""

    repository: str
    branch: str | None
    head: str | None
    tasks: list[Task]
    hotspots: list[Hotspot]
    functions: list[Worked]
    next_actions: list[str]
    guesses: list[Worked]  # Links with too little confidence to count.
    decisions: list[str]  # The person's own words, oldest first.
    files: list[str]
    symbols: list[Touched]
    left_out: int  # Files and symbols for which there was no room.
    pushing: Pushing | None
    last_check: Check | None


class PostedHandoff(TypedDict):
    id: str
    sender: str  # A node's name, as the next is.
    recipient: str
    time: str
    handoff: Handoff | None  # Once it is sent, only its recipient can read these two.
    note: str | None


class Named(TypedDict):
    name: str
    peer_id: str


class Sharing(TypedDict):
    """The members with which the owner's preferences are shared."""

    shared: list[Named]
    invited: list[Named]  # They have not named this node yet,
    offered: list[Named]  # or this node them.
    problem: str | None


class EventDetails(TypedDict, total=False):
    subscription: str
    subject: str  # The subscription's text.
    score: float
    tip: Tip
    pack: Pack
    skill: Skill
    path: str  # The repository whose pool has changed.


class Event(EventDetails):
    """`ready`, `match`, `pack` or `skill`, or the name of something that has changed."""

    event: str
