"""The table within rows of text: its header, its body, and the rows that only sum others up."""
