"""What a decision's plan returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from plancast.errors import ModelError


class UnknownPolicy(ModelError, KeyError):
    """A KeyError as well, as a mapping's users expect."""

    __str__ = Exception.__str__  # KeyError would quote the message


@dataclass(frozen=True, eq=False)
class Plans(Mapping[str, Any]):
    """Each policy's values by name, and the plan's own `objective`, with samples first."""

    policies: dict[str, Any]
    objective: Any

    def __getitem__(self, policy: Any) -> Any:
        name = policy.name() if hasattr(policy, "role") else policy
        if name not in self.policies:
            raise UnknownPolicy(
                f"There is no policy {name!r}. The plan has {', '.join(self.policies)}; to read "
                "another variable, declare it with pc.Policy."
            )
        return self.policies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.policies)

    def __len__(self) -> int:
        return len(self.policies)
