"""Tables as journals print them."""
