"""`windowkeeper proxy`: an HTTP server in front of a provider."""
