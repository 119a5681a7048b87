"""Makes the built-in networks. Each module needs only its own format's libraries."""
