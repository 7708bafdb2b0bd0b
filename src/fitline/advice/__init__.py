"""Candidate remedies, refitted and checked again."""
