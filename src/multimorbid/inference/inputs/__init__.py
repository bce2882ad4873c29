"""What a user says of people, checked and turned into arrays."""
