"""From findings to alerts: the tables of causes and rules, and the alert manager."""
