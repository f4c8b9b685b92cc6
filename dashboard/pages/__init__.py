"""One folder a feature: `page.py`, and the parts that it is made of."""
