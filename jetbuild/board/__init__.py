"""What is known about boards, and what one board says of itself."""
