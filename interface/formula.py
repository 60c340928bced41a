"""A channel's output as a tree, and its plain evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Node:
    """`sum` adds its argument over the hidden units; inside it, `z` is the unit's field."""

    operation: Literal["z", "sign", "sum"]
    arguments: tuple["Node", ...] = ()

    def __str__(self) -> str:
        if not self.arguments:
            return self.operation
        return f"{self.operation}({', '.join(map(str, self.arguments))})"


FIELD = Node("z")


def evaluate(node: Node, fields: Sequence[float], unit: int = 0) -> float:
    """The output at these fields, with sign(0) = 0."""
    match node.operation:
        case "z":
            return fields[unit]
        case "sum":
            return sum(evaluate(node.arguments[0], fields, each) for each in range(len(fields)))
        case "sign":
            inner = evaluate(node.arguments[0], fields, unit)
            return 0 if inner == 0 else 1 if inner > 0 else -1
