"""The types that every layer shares, and the few helpers that they all need. It imports no other layer."""
