"""Put the rows of a formulation in a host model."""
