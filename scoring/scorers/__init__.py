"""One file a scorer. The registry finds them here."""
