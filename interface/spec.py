"""What a model is: a number of units, a prior and a channel."""

import hashlib
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

from replicakit.formula import Node

Regime = Literal["large", "small"]
Matrix = tuple[tuple[Fraction, ...], ...]


class Component(NamedTuple):
    """One term of a mixture. Without variance it is an atom."""

    weight: Fraction
    mean: Fraction
    variance: Fraction


@dataclass(frozen=True, slots=True)
class Prior:
    """The law of one row of weights.

    A weight is a mixture of `components` of this `shape`; only normal ones come several at a time.
    The weights of a row are independent, unless `joint` makes the whole row draw one component.
    A single normal component may instead have each unit's own `means`, a `covariance`, or both,
    which then replace its mean and its variance.
    """

    name: str = field(compare=False)
    components: tuple[Component, ...]
    shape: Literal["normal", "laplace", "uniform"] = "normal"
    joint: bool = False
    means: tuple[Fraction, ...] | None = None
    covariance: Matrix | None = None

    @property
    def gaussian(self) -> bool:
        return self.shape == "normal" and len(self.components) == 1

    @property
    def atoms(self) -> tuple[tuple[Fraction, Fraction], ...]:
        """The (value, probability) pairs of a discrete law, and nothing for any other."""
        if any(each.variance for each in self.components):
            return ()
        return tuple((each.mean, each.weight) for each in self.components)


STANDARD_NORMAL = Prior("gaussian", (Component(Fraction(1), Fraction(0), Fraction(1)),))


@dataclass(frozen=True, slots=True)
class Model:
    """A teacher-student model. Make one with `replicakit.model`.

    The label is `output`, plus Gaussian noise of variance `noise`. Or, with probability `flip`, it
    is replaced by one of the other labels, each as likely as the next. If the model is
    `probabilistic`, `output` is instead the probability that the label is +1 and not -1.
    """

    name: str
    K: int | float
    prior: Prior
    output: Node
    regime: Regime | None = None
    noise: Fraction = Fraction(0)
    flip: Fraction = Fraction(0)
    probabilistic: bool = False

    @property
    def digest(self) -> str:
        """A hash of the mathematics, names aside, under which the derivation is filed."""
        prior = self.prior
        law = (prior.components, prior.shape, prior.joint, prior.means, prior.covariance)
        channel = (str(self.output), self.noise, self.flip, self.probabilistic)
        return hashlib.sha256(repr((self.K, self.regime, law, channel)).encode()).hexdigest()[:16]

    @property
    def load_name(self) -> str:
        """What loads and thresholds mean for this model."""
        return "alpha/K" if self.regime == "large" else "alpha"

    def __str__(self) -> str:
        scale = {None: "", "large": ", alpha of order K", "small": ", alpha of order 1"}
        return f"{self.name}, K = {self.K}, {self.prior.name} weights{scale[self.regime]}"
