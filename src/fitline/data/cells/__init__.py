"""What cells hold: numbers, dates, times or levels."""
