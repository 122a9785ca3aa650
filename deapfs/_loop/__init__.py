"""The one generational loop, and all that it owns. It knows no algorithm."""
