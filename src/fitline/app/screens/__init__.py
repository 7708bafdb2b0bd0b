"""A screen yields what its template shows, in stages, and turns its form into a new analysis."""
