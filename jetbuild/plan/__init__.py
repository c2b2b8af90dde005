"""From facts and profiles to steps or refusals. No I/O."""
