"""Tables, text and photos as people really save them."""
