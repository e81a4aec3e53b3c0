"""The flattening rules for loops. `forms.loop` chooses among them."""
