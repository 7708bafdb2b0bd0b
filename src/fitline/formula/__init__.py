"""Text becomes terms; terms with learnt levels and constants become a Design."""
