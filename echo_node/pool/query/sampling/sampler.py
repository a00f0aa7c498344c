"""Answering a question: anchors, what is around them and tips, packed into a budget."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from echo_node.base.text import tokens_in
from echo_node.control.pool_views import Angle, Context, Item, QuotedTip
from echo_node.languages import paths
from echo_node.pool.overlays import structure
from echo_node.pool.overlays.kinds import PATTERNS
from echo_node.pool.query import synopses
from echo_node.pool.query.sampling import callers, entry_points, expansion, packs
from echo_node.pool.query.sampling.anchors import CANDIDATES, anchors
from echo_node.pool.query.sampling.corpora import Corpora
from echo_node.pool.query.sampling.question import Question, deconstruct
from echo_node.pool.store.elements import DOCKED, Elements
from echo_node.storage.passages import Passage

MAX_ANCHORS = 60
EXPANDED_ANCHORS = 3
ANCHORS_SHARE = 0.8  # Of the budget, before their surroundings get their turn.
TIPS_SHARE = 0.15
SAME_FILE = 0.85  # Each further passage of one file counts this much less.
BESIDE_OWN = 0.7  # What a pack's passage counts for when the repository has an answer too.
NAMED_SYMBOL = 3.0  # The score of a pack's symbol that is asked for by name.
CITATION_TOKENS = 10  # Beside the path and the symbol.
LEAST_ITEM_TOKENS = 25
LEVELS = ("symbol", "file", "folder", "component", "repository")


@dataclass(frozen=True)
class Sampler:
    _elements: Elements
    _corpora: Corpora
    # The packs that alone answer. If it is empty none is quoted, and if None the question decides.
    _packs: Sequence[str] | None = None

    def sample(self, text: str, budget: int, tips: Sequence[QuotedTip] = ()) -> Context:
        question = deconstruct(text)
        return self.compose(question, self.discover(question), budget, tips)

    def discover(self, question: Question) -> list[Item]:
        """Return the items that may answer the question, best first."""
        scores, seen = self._anchors(question), Counter[str]()
        for passage in sorted(scores, key=lambda passage: (-scores[passage], passage)):
            scores[passage] *= SAME_FILE ** seen[passage.path]
            seen[passage.path] += 1
        best = sorted(scores, key=lambda passage: (-scores[passage], passage))[:MAX_ANCHORS]
        items = [expansion.quote(self._elements, passage, scores[passage]) for passage in best]
        for anchor in items[:EXPANDED_ANCHORS]:
            items += expansion.around(self._elements, anchor, set(question.words))
        allowed = (item for item in items if self._allows(item["path"]))
        return sorted(allowed, key=lambda item: -item["score"])

    def _allows(self, path: str) -> bool:
        root = paths.root_of(path)
        return self._packs is None or not root or root[:-1] in self._packs

    def _anchors(self, question: Question) -> dict[Passage, float]:
        elements = self._elements
        if subjects := callers.subjects_of(question, elements):
            users = callers.users_of(elements, subjects)
            return {each: score for each, score in users.items() if self._allows(each.path)}
        own, named = {} if self._packs else self._under("", question), self._packs
        found = dict[Passage, float]()
        if named is None:
            named = packs.named_in(question, elements.subjects(DOCKED))
            found = dict.fromkeys(packs.symbols_named_in(question, elements), NAMED_SYMBOL)
        for name in named:
            found |= self._under(f"{name}:", packs.without(question, name))
        if not own:
            return found
        ceiling = BESIDE_OWN * max(own.values()) / max(found.values(), default=1)
        return own | {passage: score * ceiling for passage, score in found.items()}

    def _under(self, root: str, question: Question) -> dict[Passage, float]:
        corpus, cosines = self._corpora.of(root), {}
        index, space = corpus.index, corpus.space
        is_of_start = entry_points.are_asked_for(question)
        if is_of_start and (found := entry_points.entry_points(self._elements, index, root)):
            return found
        if space and question.words and (embed := self._corpora.embed):
            cosines = space.nearest(embed([question.text])[0], CANDIDATES)
        searched = len(space) if cosines and not space.pending else 0
        return anchors(self._elements, index, root, question, cosines, searched)

    def compose(
        self, question: Question, items: list[Item], budget: int, tips: Sequence[QuotedTip]
    ) -> Context:
        quoted, spent = [], 0
        for tip in tips:
            cost = tokens_in(tip["text"] + tip["author_name"]) + CITATION_TOKENS
            if spent + cost <= TIPS_SHARE * budget:
                quoted.append(tip)
                spent += cost
        chosen: dict[tuple[object, ...], Item] = {}
        found = [item for item in items if item["reached"] == "anchor"]
        others = [item for item in items if item["reached"] != "anchor"]
        turns = (found, int(ANCHORS_SHARE * budget)), (others, budget), (found, budget)
        for turn, ceiling in turns:
            for item in turn:
                is_code = item["reached"] in ("anchor", "down", "sideways")
                key = item["path"], item["symbol"] or str(item["lines"]), is_code or item["hash"]
                if key in chosen or any(_covers(other, item) for other in chosen.values()):
                    continue
                citation = tokens_in(f"{item['path']}{item['symbol']}") + CITATION_TOKENS
                fair = max(budget // (10 if turn is found else 30), 4 * LEAST_ITEM_TOKENS)
                left = (ceiling if chosen else budget) - spent - citation
                room = min(fair if chosen else 2 * fair, left)
                if fitted := _fit(item, room, question.words):
                    chosen[key] = fitted
                    spent += citation + tokens_in(fitted["text"])
        ranked = sorted(chosen.values(), key=lambda item: -item["score"])
        span = [level for level in LEVELS if any(item["level"] == level for item in ranked)]
        angle = self._angle(ranked)
        return Context(tokens=spent, items=ranked, tips=quoted, span=span, angle=angle)

    def _angle(self, items: list[Item]) -> Angle:
        overlays = {item["reached"] for item in items} - {"anchor", "up", "down", "sideways"}
        if items and self._corpora.has_meaning:
            overlays.add(PATTERNS.name)
        if any("inferred" in item for item in items):
            overlays.add(structure.NAME)
        components = set(filter(None, (self._elements.component_of(i["path"]) for i in items)))
        return Angle(
            components=sorted(filter(synopses.component_name, components)),
            overlays=sorted(overlays),
        )


def _covers(chosen: Item, item: Item) -> bool:
    """Whether all of its lines are quoted already, as a method's may be with its class."""
    outer, inner = chosen["lines"], item["lines"]
    if not inner and (chosen["path"], chosen["text"]) == (item["path"], item["text"]):
        return True
    if chosen["path"] != item["path"] or not (outer and inner) or "\n…\n" in chosen["text"]:
        return False
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _fit(item: Item, room: int, words: list[str]) -> Item | None:
    """Shorten an item to fit `room`, keeping its first line and the lines with most of `words`."""
    fitted = item.copy()
    fitted["score"] = round(item["score"], 4)
    if root := paths.root_of(item["path"]):
        fitted["pack"] = root[:-1]
    if tokens_in(item["text"]) <= room:
        return fitted
    if room < LEAST_ITEM_TOKENS:
        return None
    widest = 2 * room  # In characters, so that no one line takes all the room.
    lines = item["text"].split("\n")
    first, *rest = (line if len(line) <= widest else line[:widest] + "…" for line in lines)
    hits = [sum(word in line.lower() for word in words) if item["lines"] else 0 for line in rest]
    costs, room = [tokens_in(line + "\n") for line in rest], room - tokens_in(f"{first}\n…\n\n…")
    best, start, cost, total = (-1, 0, 0), 0, 0, 0
    for end in range(len(rest)):
        cost, total = cost + costs[end], total + hits[end]
        while cost > room and start <= end:
            cost, total, start = cost - costs[start], total - hits[start], start + 1
        if total > best[0] or (total == best[0] and start == best[1]):
            best = total, start, end + 1
    if room < 0:
        return None
    _, start, end = best
    gap, tail = ["…"] * (start > 0), ["…"] * (end < len(rest))
    fitted["text"] = "\n".join([first, *gap, *rest[start:end], *tail])
    if item["lines"]:
        fitted["lines"] = [item["lines"][0], item["lines"][0] + end]
    return fitted
