"""What range sensors and cameras see, against what they should."""
