"""From residuals and findings to alerts."""
