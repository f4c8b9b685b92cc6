"""The program that runs an agent's folder. It runs in the agent's own Python, so it imports only ADK."""
