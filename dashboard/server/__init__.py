"""The web server: the app, signing in, and share links."""
