"""What rays should meet: the solids of an MJCF file, or the walls of a Nav2 map."""
