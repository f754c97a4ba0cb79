"""How a call is to run, decided before it does. `choice.choose` reads the table in `offers`."""
