"""Files that users write: profiles, the lab file and the lock."""
