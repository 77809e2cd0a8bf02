"""Settings, database, clock, errors and the other things that every feature stands on."""
