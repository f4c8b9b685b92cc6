"""The interactive parts that pages are made of."""
