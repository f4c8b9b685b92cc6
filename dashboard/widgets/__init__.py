"""Interactive pieces that know no feature."""
