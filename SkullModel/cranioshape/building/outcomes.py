"""What became of each case."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

DOUBTFUL = "Another pose fits it as well."
Verdict = Literal["used", "repaired", "refused"]


@dataclass
class Outcome:
    """The `parts` of the model that a case went into, its `repairs` (the cause, by region), and what else to say."""

    name: str
    parts: list[str] = field(default_factory=list)
    repairs: dict[str, str] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    """Why it is not in a part, by part. The first is the reason if it is in none."""
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return "refused" if not self.parts else "repaired" if self.repairs else "used"

    @property
    def detail(self) -> str:
        if not self.parts:
            return " ".join(dict.fromkeys(self.refusals.values()))
        regions = {
            cause: [name for name, each in self.repairs.items() if each == cause] for cause in self.repairs.values()
        }
        repairs = [f"{cause.capitalize()}: {', '.join(names)}." for cause, names in regions.items()]
        left_out = [f"Its {part} was left out. {why}" for part, why in self.refusals.items()]
        return " ".join([f"It gave its {' and its '.join(self.parts)}.", *repairs, *left_out, *self.notes])

    def as_json(self) -> dict[str, Any]:
        said = {"name": self.name, "outcome": self.verdict, "detail": self.detail}
        return said | {"parts": self.parts, "repaired": self.repairs}


def doubts_about(outcomes: Iterable[Outcome]) -> list[str]:
    count = sum(DOUBTFUL in outcome.notes for outcome in outcomes)
    advice = "Unless the bone is that symmetric, give them and the reference three landmarks."
    return [f"For {count} of the cases another pose fits as well, so they may be turned. {advice}"] * bool(count)


def commonest_refusals(outcomes: Iterable[Outcome]) -> str:
    refused = [outcome for outcome in outcomes if outcome.verdict == "refused"]
    first = {outcome.detail: outcome.name for outcome in reversed(refused)}
    common = Counter(outcome.detail for outcome in refused).most_common(3)
    return "".join(f" {first[why]}{f' and {count - 1} more' * (count > 1)}: {why}" for why, count in common)
