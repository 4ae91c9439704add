"""The stages of scripts/test-hadoop."""
