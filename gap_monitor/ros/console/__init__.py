"""The operator's console, an rqt plugin. It needs Qt, numpy and matplotlib, and no simulator."""
