"""The colours of pages and their plots, by the name of their CSS variable."""

LIGHT_COLOURS = {
    "ink": "#1d2430",
    "faint": "#667085",
    "line": "#e3e6ec",
    "paper": "#ffffff",
    "blue": "#2f6fd0",
    "red": "#cf3b25",
}
DARK_COLOURS = {
    "ink": "#e6e9ef",
    "faint": "#98a2b3",
    "line": "#303744",
    "paper": "#161a21",
    "blue": "#6ea8fe",
    "red": "#ff7b63",
}
