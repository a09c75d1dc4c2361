"""What an endpoint owes, as pure functions over exchanges. Rules do no I/O and name no vendor."""
