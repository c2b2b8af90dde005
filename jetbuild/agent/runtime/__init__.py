"""Load the agent, and find the function for a request."""
