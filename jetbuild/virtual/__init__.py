"""Virtual boards: a real Debian system in namespaces, wearing a Jetson's identity."""
