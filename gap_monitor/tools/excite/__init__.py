"""``excite``: test motions for the parameters that a fit could not identify."""
