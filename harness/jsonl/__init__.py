"""The JSON Lines vocabulary of captures and outside targets. docs/captures.md spells it out."""

FORMAT = 1
