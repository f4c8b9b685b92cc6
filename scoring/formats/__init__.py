"""Files, traces and events to cases and steps, and back."""
