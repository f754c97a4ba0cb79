"""Memory and threads."""
