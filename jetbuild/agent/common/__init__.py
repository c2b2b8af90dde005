"""All of the agent that the workstation imports."""
