"""Models whose fit is a small linear system: least squares, ridge, LDA and PLS."""
