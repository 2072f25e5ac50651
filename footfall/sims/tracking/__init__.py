"""An env that rewards any restorable simulator for following a reference motion."""
