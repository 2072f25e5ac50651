"""What wires the roles together and faces the user."""
