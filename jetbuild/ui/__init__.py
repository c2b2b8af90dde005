"""Tables, progress and messages for the terminal."""
