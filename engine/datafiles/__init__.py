"""Reading data files as people save them."""
