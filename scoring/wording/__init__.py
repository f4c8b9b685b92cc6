"""The words that pages, the terminal and reports share."""
