"""FRS, FSS, FGES and the ranking, as functions of profiles."""
