"""The outcome of registering a model package, as the `register` stage records it."""

from enum import StrEnum

from evenscan.utils.records import Record


class RegistrationDecision(StrEnum):
    """The values of a model version's `decision` tag."""

    PROMOTED = "promoted"
    NOT_PROMOTED = "not promoted"
    """It was compared with the champion, or could not be, and did not replace it."""
    REGISTERED = "registered"
    """Promotion was not attempted, so a later run may still attempt it."""


class Registration(Record):
    """The content of reports/registration.json.

    Attributes:
        name: The registered model's name.
        version: The candidate's version number.
        champion: The champion's version number, or None if there is no champion.
    """

    name: str
    version: int
    package_hash: str
    decision: RegistrationDecision
    reason: str
    champion: int | None
