"""Arguments that arrive in pieces as the program runs, and passes over them."""
