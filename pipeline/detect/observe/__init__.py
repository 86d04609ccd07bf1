"""What is kept of attempts and daemons, and which culprits a failure can have."""
